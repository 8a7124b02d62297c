"""Strict JSON on stdout."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from stepwell.records.decoding import spell_floats


def print_json(document: dict[str, Any]) -> None:
    sys.stdout.buffer.write(_encode(document, orjson.OPT_INDENT_2) + b"\n")


def print_json_rows(
    document: dict[str, Any], columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """`document` with `rows` and `row_count` added, without holding the rows in memory."""
    write = sys.stdout.buffer.write
    write(_encode(document)[:-1] + b',"rows":[')
    count = 0
    for count, row in enumerate(rows, 1):
        write((b",\n" if count > 1 else b"\n") + _encode(dict(zip(columns, row, strict=True))))
    write(b'\n],"row_count":%d}\n' % count)


def _encode(value: Any, option: int = 0) -> bytes:
    try:
        encoded = orjson.dumps(value, option=option)
        # orjson writes NaN as null.
        return orjson.dumps(spell_floats(value), option=option) if b"null" in encoded else encoded
    except TypeError:  # an integer beyond 64 bits
        return json.dumps(spell_floats(value), indent=2 if option else None).encode()
