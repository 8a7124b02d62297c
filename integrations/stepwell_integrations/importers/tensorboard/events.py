"""Decodes a file's events. Most are one float under a tag seen before, and skip protobuf."""

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from stepwell_integrations.importers.tensorboard.messages import Event
from stepwell_integrations.importers.tensorboard.records import read_records

# Its step, time and end in the file; its floats by tag; and the message, if it may hold more.
Decoded = tuple[int, float, int, dict[str, float], Any]

# The time; the step, unless it is 0; a summary up to the mark of a float; and that float.
_ONE_FLOAT = re.compile(rb"\x09.{8}(\x10[\x80-\xff]{0,8}[\x00-\x7f]|)(\x2a.*\x15).{4}", re.DOTALL)
_TIME = struct.Struct("<xd")
_FLOAT = struct.Struct("<f")
_PROBE = -1.2345678806304932  # exactly a 32-bit float
_KNOWN_TAGS = 100_000


def text(content: bytes) -> str:
    return content.decode(errors="replace")


def read_events(file: Path, on_fault: Callable[[str, int], None]) -> Iterator[Decoded]:
    tags: dict[bytes, str | None] = {}
    step, step_field = 0, b""
    match, time_in, float_in = _ONE_FLOAT.fullmatch, _TIME.unpack_from, _FLOAT.unpack_from
    for data, end in read_records(file, on_fault):
        if len(data) < 256 and (found := match(data)):
            field, summary = found.groups()
            if summary not in tags:
                if len(tags) > _KNOWN_TAGS:
                    tags.clear()
                tags[summary] = _tag_of(summary)
            if (tag := tags[summary]) is not None:
                if field != step_field:
                    step, step_field = Event.FromString(field).step, field
                yield step, time_in(data)[0], end, {tag: float_in(data, -4)[0]}, None
                continue
        try:
            event = Event.FromString(data)
        except DecodeError:
            on_fault("damaged record(s)", end - len(data))
            continue
        floats = {text(v.tag): v.number for v in event.summary.values if v.HasField("number")}
        yield event.step, event.wall_time, end, floats, event


def _tag_of(summary: bytes) -> str | None:
    """If protobuf agrees that the four bytes after these are the event's only value."""
    try:
        (value,) = Event.FromString(summary + _FLOAT.pack(_PROBE)).summary.values
    except (DecodeError, ValueError):
        return None
    return text(value.tag) if value.number == _PROBE else None
