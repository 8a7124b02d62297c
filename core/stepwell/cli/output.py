"""Strict JSON, and CSV, on stdout."""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import orjson

from stepwell.kernel.notices import printable
from stepwell.kernel.records.decoding import spell_floats

# What a spreadsheet would run, in ASCII or full-width signs. A negative number is safe.
_NEGATIVE = r"-(\d+(\.\d+)?([eE][+-]?\d+)?|Infinity)\Z"
_FORMULA = rf"(?!{_NEGATIVE})([\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])"


def allow_any_text() -> None:
    """Make stdout take any key or name. A pipe gets UTF-8, unless the user has chosen otherwise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_chosen = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        sys.stdout.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")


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


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    import csv

    is_formula, on_terminal = re.compile(_FORMULA).match, sys.stdout.isatty()

    def cell(value: Any) -> Any:
        if type(value) is not str:
            return value
        text = "'" + value if is_formula(value) else value
        return printable(text) if on_terminal else text

    # With its own line ending, the writer quotes both kinds of line break.
    writer = csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer))
    writer.writerows(map(cell, row) for row in chain([columns], rows))


def _encode(value: Any, option: int = 0) -> bytes:
    try:
        encoded = orjson.dumps(value, option=option)
        # orjson writes NaN as null.
        return orjson.dumps(spell_floats(value), option=option) if b"null" in encoded else encoded
    except TypeError:  # an integer beyond 64 bits
        return json.dumps(spell_floats(value), indent=2 if option else None).encode()
