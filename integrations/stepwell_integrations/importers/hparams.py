"""The `hparams.yaml` that Lightning writes beside its logs."""

from pathlib import Path
from typing import Any

import stepwell

_MAX_BYTES = 4 << 20


def hparams_in(folder: Path, intake: stepwell.Intake) -> dict[str, Any]:
    if not (file := folder / "hparams.yaml").is_file():
        return {}
    import yaml

    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MB")
        settings = yaml.load(file.read_bytes(), _loader()) or {}
        if not isinstance(settings, dict):
            raise ValueError("it does not map names to values")
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        intake.note(f"Skipped {file}: {' '.join(str(error).split())}.")
        return {}
    return settings


def _loader() -> Any:
    """Lightning tags tuples, paths and objects with their classes. They are read as plain data."""
    import yaml

    class PlainLoader(yaml.SafeLoader):
        pass

    def plain(loader: Any, tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return loader.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            items = loader.construct_sequence(node, deep=True)
            return Path(*map(str, items)).as_posix() if "pathlib" in tag else items
        return node.value or tag.rpartition(":")[2]

    PlainLoader.add_multi_constructor("", plain)
    return PlainLoader
