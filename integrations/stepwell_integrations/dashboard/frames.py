"""Curves on the wire: the length of a JSON header, the header, and then columns of doubles."""

import json
import struct
from collections.abc import Iterable
from typing import Any

import stepwell

MAX_VALUES = 40_000_000


def frame(stretches: Iterable[tuple[int, Any]]) -> bytes:
    header, columns, size = [], [], 0
    for index, stretch in stretches:
        length, names = len(stretch.columns["value"]), list(stretch.columns)
        if (size := size + length * len(stretch.columns)) > MAX_VALUES:
            raise stepwell.UsageError(
                "That is too many points for a browser. Use `stepwell export --format csv`."
            )
        header.append([index, stretch.total, stretch.resumes, stretch.branches, length, names])
        columns += [column.astype("<f8").tobytes() for column in stretch.columns.values()]
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(len(text) + 4) % 8)  # a Float64Array must start on a multiple of 8
    return b"".join([struct.pack("<I", len(text)), text, *columns])
