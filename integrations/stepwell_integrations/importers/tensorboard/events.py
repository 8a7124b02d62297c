"""Decodes a file's events. Most are one float under a tag seen before, and skip protobuf."""

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from stepwell_integrations.importers.tensorboard.messages import Event
from stepwell_integrations.importers.tensorboard.records import read_records
from stepwell_integrations.importers.tensorboard.values import numbers_in

# Its step, time and end in the file; its floats by tag; and the message, if it may hold more.
Decoded = tuple[int, float, int, dict[str, float], Any]

_ONE_FLOAT = re.compile(
    rb"\x09.{8}(\x10[\x80-\xff]{0,8}[\x00-\x7f]|)"  # the time, and the step unless it is 0
    rb"(\x2a.*[\x15\x04])(.{4})"  # a summary up to a plain float or a tensor's, and that float
    rb"(\x4a\x0b\x0a\x09\x0a\x07scalars|)",  # what TensorFlow 2 adds
    re.DOTALL,
)
_TIME = struct.Struct("<xd")
_FLOAT = struct.Struct("<f")
_PROBE = -1.2345678806304932  # exactly a 32-bit float
_KNOWN_TAGS = 100_000


def text(content: bytes) -> str:
    return content.decode(errors="replace")


def read_events(file: Path, on_fault: Callable[[str, int], None]) -> Iterator[Decoded]:
    tags: dict[tuple[bytes, bytes], str | None] = {}
    step, step_field = 0, b""
    match, time_in, float_in = _ONE_FLOAT.fullmatch, _TIME.unpack_from, _FLOAT.unpack
    for data, end in read_records(file, on_fault):
        if len(data) < 256 and (found := match(data)):
            field, before, number, after = found.groups()
            if (form := (before, after)) not in tags:
                if len(tags) > _KNOWN_TAGS:
                    tags.clear()
                tags[form] = _tag_of(*form)
            if (tag := tags[form]) is not None:
                if field != step_field:
                    step, step_field = Event.FromString(field).step, field
                yield step, time_in(data)[0], end, {tag: float_in(number)[0]}, None
                continue
        try:
            event = Event.FromString(data)
        except DecodeError:
            on_fault("damaged record(s)", end - len(data))
            continue
        floats = {text(v.tag): v.number for v in event.summary.values if v.HasField("number")}
        yield event.step, event.wall_time, end, floats, event


def _tag_of(before: bytes, after: bytes) -> str | None:
    """If protobuf agrees that the four bytes between these are the event's only value."""
    try:
        (value,) = Event.FromString(before + _FLOAT.pack(_PROBE) + after).summary.values
        is_scalar = value.metadata.plugin.name == b"scalars"
        is_tensor = is_scalar and numbers_in(value.tensor) == [_PROBE]
    except (DecodeError, ValueError, struct.error):
        return None
    is_plain = value.HasField("number")
    return text(value.tag) if (value.number == _PROBE if is_plain else is_tensor) else None
