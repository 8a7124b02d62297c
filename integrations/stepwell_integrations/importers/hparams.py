"""The `hparams.yaml` that Lightning writes beside its logs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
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
    name = tag.rpartition(":")[2]
    if isinstance(node, yaml.MappingNode):
        is_network = any(key.value == "_parameters" for key, _ in node.value)  # with its weights
        return name if is_network else loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        if name.startswith("numpy.") and name.endswith(".scalar"):
            return _numpy_scalar(items)
        return Path(*map(str, items)).as_posix() if "pathlib" in tag else items
    return node.value or name


def _numpy_scalar(items: list[Any]) -> Any:
    """Such as a rate from `np.logspace`. It is written as its type and its bytes."""
    match items:
        case [{"args": [str(kind), *_], "state": [_, "<" | ">" | "|" as order, *_]}, bytes(data)]:
            if kind[:1] in tuple("fiubU") and kind[1:].isdecimal():
                with suppress(TypeError, ValueError):
                    return np.frombuffer(data, order + kind).item()
    return items


_PlainLoader.add_multi_constructor("", _plain)
