"""The `hparams.yaml` that Lightning writes beside its logs."""

from pathlib import Path
from typing import Any

import yaml

import stepwell

_MAX_BYTES = 4 << 20
_VALUE_BYTES = 40  # what each value counts for, beside its text
_TOO_LARGE = f"it is over {_MAX_BYTES >> 20} MB or 100,000 values, with its aliases written out"


def hparams_in(folder: Path, intake: stepwell.Intake) -> dict[str, Any]:
    if not (file := folder / "hparams.yaml").is_file():
        return {}
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(_TOO_LARGE)
        settings = yaml.load(file.read_bytes(), _PlainLoader) or {}
        if not isinstance(settings, dict):
            raise ValueError("it does not map names to values")
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        intake.note(f"Skipped {file}: {' '.join(str(error).split())}.")
        return {}
    return settings


class _PlainLoader(yaml.SafeLoader):
    """Lightning tags tuples, paths and objects with their classes. They are read as plain data."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._size = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """A few lines of aliases to aliases can stand for gigabytes."""
        before = self._size
        node: Any = super().compose_node(parent, index)
        self._size += self._sizes.get(node) or _VALUE_BYTES + len(node.value)
        self._sizes.setdefault(node, self._size - before)
        if self._size > _MAX_BYTES:
            raise ValueError(_TOO_LARGE)
        return node


def _plain(loader: Any, tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        return Path(*map(str, items)).as_posix() if "pathlib" in tag else items
    return node.value or tag.rpartition(":")[2]


_PlainLoader.add_multi_constructor("", _plain)
