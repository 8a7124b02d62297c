"""Finds logged tables in stored JSON without parsing them, so that the reader can leave them out.

In place of a table's rows it then holds a short text: `LEFT_OUT`, and where they lie in their row.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk
from stepwell.reading.payloads import LEFT_OUT

_BEFORE_ROWS = b'{"_type":"trackio.table","_value":'
_PLACEHOLDER = b'"%b%%d:%%d"' % LEFT_OUT.encode()
_NO_BACKSLASH = re.compile(rb"[^\\]")
_SLAB = 1 << 20  # bytes that are compared at a time, which then stay in the processor's cache


def without_tables(chunk: Chunk) -> Chunk:
    data = chunk.payloads
    if b"[" not in data or _BEFORE_ROWS not in data:
        return chunk
    parts, done, row = list[bytes](), 0, 0
    for start, stop in zip(*_tables_in(data), strict=True):
        if start >= done:  # or else it is in a cell of the last one
            if (end := data.rfind(PAYLOAD_SEPARATOR, done, start)) >= 0:
                row = end + len(PAYLOAD_SEPARATOR)
            parts += data[done:start], _PLACEHOLDER % (start - row, stop - row)
            done = stop
    rest = b"".join([*parts, data[done:]])
    # A damaged row's bracket may have been paired with a later row's.
    return (
        chunk._replace(payloads=rest) if rest.count(PAYLOAD_SEPARATOR) == chunk.rows - 1 else chunk
    )


def _tables_in(data: bytes) -> tuple[list[int], list[int]]:
    """List where each table's rows start, and where they stop."""
    codes = np.frombuffer(data, np.uint8)
    brackets = np.concatenate(list(_brackets(data, codes)))
    opens = codes[brackets] == ord("[")
    levels = (2 * opens - 1).cumsum() - opens
    order = levels.argsort(kind="stable")  # which puts each bracket beside its partner
    stops = np.zeros(len(brackets), np.int64)
    stops[order[:-1]] = np.where(np.diff(levels[order]) == 0, brackets[order[1:]] + 1, 0)
    found = np.flatnonzero(opens & (stops > 0) & (brackets >= len(_BEFORE_ROWS)))
    texts = np.ndarray(len(data) - len(_BEFORE_ROWS) + 1, f"S{len(_BEFORE_ROWS)}", data, strides=1)
    found = found[texts[brackets[found] - len(_BEFORE_ROWS)] == _BEFORE_ROWS]
    return brackets[found].tolist(), stops[found].tolist()


def _brackets(data: bytes, codes: Any) -> Iterator[Rows]:
    """Yield the places of square brackets outside strings, a slab at a time."""
    start, is_in_string = 0, False
    while start < len(data):
        stop = found.end() if (found := _NO_BACKSLASH.search(data, start + _SLAB)) else len(data)
        slab = codes[start:stop]
        places = np.flatnonzero((slab == ord("[")) | (slab == ord("]")))
        inside = _is_odd_before(_quotes(slab), np.append(places, len(slab))) ^ is_in_string
        yield start + places[~inside[:-1]]
        start, is_in_string = stop, inside[-1]


def _quotes(codes: Any) -> Any:
    """Flag the quotes that open or close a string."""
    escapes, quotes = codes == ord("\\"), codes == ord('"')
    if len(later := np.flatnonzero(escapes[1:] & escapes[:-1]) + 1):  # every other one is escaped
        seconds = np.maximum.accumulate(np.where(np.diff(later, prepend=-1) > 1, later, 0))
        escapes[later[(later - seconds) % 2 == 0]] = False
    np.greater(quotes[1:], escapes[:-1], out=quotes[1:])
    return quotes


def _is_odd_before(flags: Any, places: Rows) -> Any:
    """Tell whether the number of flags before each place is odd. They are taken 64 at a time."""
    bits = np.packbits(flags, bitorder="little")
    words = np.append(bits, np.zeros(16 - len(bits) % 8, np.uint8)).view("<u8")
    at, shift = places >> 6, (places & 63).astype(np.uint64)
    before = np.bitwise_xor.accumulate(words)[at] ^ (words[at] >> shift << shift)
    for half in np.array([32, 16, 8, 4, 2, 1], np.uint64):
        before ^= before >> half
    return (before & np.uint64(1)).astype(np.bool_)
