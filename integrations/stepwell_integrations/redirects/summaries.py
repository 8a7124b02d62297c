"""Turns TensorBoard's summaries into values that a live run can log, by the importer's rules."""

import tempfile
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers.tensorboard import values
from stepwell_integrations.importers.tensorboard.messages import Event

_MEDIA = {stepwell.Image.TYPE: stepwell.Image, stepwell.Audio.TYPE: stepwell.Audio}


def hyperparameters(value: Any) -> dict[str, Any]:
    return values.hyperparameters(value.metadata.plugin_data.content)


def rich_value(value: Any, plugin: str) -> Any:
    """Decode anything but a plain float. Return None for a kind that has no counterpart."""
    ours = type(Event().summary.values.add()).FromString(value.SerializeToString())
    files: Any = _Files()
    try:
        return _with_media(values.decoded(ours, plugin, 0, files))
    except values.UnsupportedError:
        return None


class _Files:
    """Takes the place of the run that the importer would store files in."""

    def add_media(self, step: int, content: bytes, ending: str) -> tuple[bytes, str]:
        return content, ending


def _with_media(decoded: Any) -> Any:
    if isinstance(decoded, list):
        return list(map(_with_media, decoded))
    if not isinstance(decoded, dict) or decoded["_type"] not in _MEDIA:
        return decoded
    content, ending = decoded["file_path"]
    with tempfile.TemporaryDirectory(prefix="stepwell-") as folder:
        (file := Path(folder, f"summary.{ending}")).write_bytes(content)
        return _MEDIA[decoded["_type"]](file)
