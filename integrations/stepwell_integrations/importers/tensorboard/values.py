"""Turns a summary's values, in the old encodings or as tensors, into what a row holds."""

import struct
from typing import Any

import numpy as np

import stepwell
from stepwell_integrations.importers.tensorboard.messages import Hparams

# By TensorFlow's number for the type: its letter in `struct`, and the field that lists its values.
_TYPES = {1: ("f", "floats"), 2: ("d", "doubles"), 3: ("i", "ints"), 9: ("q", "longs")}
_TYPES |= {4: ("B", "ints"), 5: ("h", "ints"), 6: ("b", "ints"), 10: ("?", "bools")}
_TYPES |= {19: ("e", "halves")}
_IMAGE_ENDINGS = {b"\xff\xd8": "jpg", b"GI": "gif"}


class UnsupportedError(Exception):
    """Names a kind of value that Stepwell has no counterpart for."""


def decoded(value: Any, plugin: str, step: int, run: stepwell.IncomingRun) -> Any:
    """For anything but a plain float."""
    if value.HasField("histogram"):
        return _histogram_from_limits(value.histogram)
    if value.HasField("image"):
        return _image(value.image.encoded, step, run)
    if value.HasField("audio"):
        return _audio(value.audio.encoded, step, run)
    strings = value.tensor.strings
    if plugin == "text":
        text = "\n\n".join(each.decode(errors="replace") for each in strings)
        return {"_type": stepwell.Markdown.TYPE, "_value": text}
    if plugin == "images":  # after the width and the height
        return _one_or_list([_image(each, step, run) for each in strings[2:]])
    if plugin == "audio":  # each clip is followed by its label
        return _one_or_list([_audio(each, step, run) for each in strings[::2]])
    numbers = numbers_in(value.tensor)
    if plugin == "histograms" and len(numbers) % 3 == 0:  # left edge, right edge and count
        return _histogram([*numbers[::3], *numbers[-2:-1]], numbers[2::3])
    if plugin in ("scalars", "") and len(numbers) == 1:
        return numbers[0]
    raise UnsupportedError(plugin or "tensor")


def hyperparameters(content: bytes) -> dict[str, Any]:
    settings = {}
    for setting in Hparams.FromString(content).start.settings:
        kind = setting.value.WhichOneof("kind")
        if kind in ("number_value", "string_value", "bool_value"):
            value = getattr(setting.value, kind)
            is_whole = kind == "number_value" and value.is_integer() and abs(value) < 2**53
            settings[setting.name.decode(errors="replace")] = int(value) if is_whole else value
    return settings


def numbers_in(tensor: Any) -> list[Any]:
    if tensor.dtype not in _TYPES:
        return []
    letter, field = _TYPES[tensor.dtype]
    if not (content := tensor.content):
        if field != "halves":
            return list(getattr(tensor, field))
        content = struct.pack(f"<{len(tensor.halves)}H", *tensor.halves)
    return list(struct.unpack(f"<{len(content) // struct.calcsize(letter)}{letter}", content))


def _histogram_from_limits(histogram: Any) -> dict[str, Any]:
    """Each bucket has its upper limit, and the outer ones reach far beyond the data."""
    counts = np.array(histogram.counts)
    if not len(filled := np.flatnonzero(counts)):
        return _histogram([], [])
    first, last = filled[0], filled[-1]
    edges = [histogram.min, *histogram.limits[first:last], histogram.max]
    return _histogram(edges, counts[first : last + 1].tolist())


def _histogram(edges: list[float], counts: list[float]) -> dict[str, Any]:
    values = [int(count) if float(count).is_integer() else count for count in counts]
    return {"_type": stepwell.Histogram.TYPE, "bins": edges, "values": values}


def _image(content: bytes, step: int, run: stepwell.IncomingRun) -> dict[str, Any]:
    path = run.add_media(step, content, _IMAGE_ENDINGS.get(content[:2], "png"))
    return {"_type": stepwell.Image.TYPE, "file_path": path, "caption": None}


def _audio(content: bytes, step: int, run: stepwell.IncomingRun) -> dict[str, Any]:
    path = run.add_media(step, content, "wav")
    return {"_type": stepwell.Audio.TYPE, "file_path": path, "caption": None}


def _one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
