"""Turns the JSON of tables' rows into columns.

Arrow parses them if all tables have the same columns, each of one plain type. Python parses others.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from stepwell.kernel.records.decoding import NON_FINITE, dump
from stepwell.reading.columns.arrays import from_texts, to_numpy
from stepwell.reading.mixed_column import FLOAT, LANES, TEXT, MixedColumn, lane_type
from stepwell.reading.payloads import parsed_json

BLOCK_ROWS = 4096

_PIECE_BYTES = 1 << 18  # of a large table: Arrow limits the size of one JSON value
_BATCH_BYTES = 2 << 20
_BETWEEN_ROWS = re.compile(rb'\}(,)\{"[^"\\]*":')
_PLAIN_CELL = r"""(?:"(?:[^"\\]|\\.)*"|[^",\[{}]+)"""


class Columns(NamedTuple):
    counts: list[int]  # of each table's rows
    names: list[tuple[str, ...]]  # of each table's columns
    blocks: list[tuple[int, dict[str, MixedColumn]]]  # each one's number of rows, and its columns


def columns_of(tables: Sequence[bytes | memoryview]) -> Columns:
    """Read tables that are each a JSON list. Raises `ValueError` if one is not."""
    bodies = [memoryview(table)[1:-1] for table in tables]
    found = Columns([0] * len(tables), [()] * len(tables), [])
    try:
        for _, batch in groupby(_pieces(bodies), lambda piece: piece[0] // _BATCH_BYTES):
            _, owners, pieces = zip(*batch, strict=True)
            counts, names, blocks = _read(pieces)
            found.blocks.extend(blocks)
            for at, count, own in zip(owners, counts, names, strict=True):
                found.names[at] = (
                    (*dict.fromkeys(found.names[at] + own),) if found.counts[at] else own
                )
                found.counts[at] += count
    except ValueError:  # a table may have been cut within a cell
        return _by_python(bodies)
    return found


def _pieces(bodies: list[memoryview]) -> Iterator[tuple[int, int, memoryview]]:
    """Yield rows, each time with the number of bytes before them and of their table."""
    done = 0
    for at, body in enumerate(bodies):
        while len(body) > _PIECE_BYTES and (cut := _BETWEEN_ROWS.search(body, _PIECE_BYTES)):
            yield done, at, body[: cut.start(1)]
            done, body = done + cut.end(1), body[cut.end(1) :]
        yield done, at, body
        done += len(body)


def _read(pieces: Sequence[memoryview]) -> Columns:
    with suppress(ValueError, pa.ArrowException):
        if found := _by_arrow(pieces):
            return found
    return _by_python(pieces)


def _by_python(pieces: Sequence[memoryview]) -> Columns:
    listed = parsed_json(b"[[%b]]" % b"],[".join(pieces))
    if len(listed) != len(pieces):
        raise ValueError
    tables = [[row if type(row) is dict else {} for row in rows] for rows in listed]
    every, blocks = list(chain.from_iterable(tables)), []
    for start in range(0, len(every), BLOCK_ROWS):
        rows = every[start : start + BLOCK_ROWS]
        cells = {name: [row.get(name) for row in rows] for name in sorted(set().union(*rows))}
        blocks.append((len(rows), {name: MixedColumn.of(each) for name, each in cells.items()}))
    names = [tuple(dict.fromkeys(chain.from_iterable(rows))) for rows in tables]
    return Columns(list(map(len, tables)), names, blocks)


def _by_arrow(pieces: Sequence[memoryview]) -> Columns | None:
    """Return None, or raise, unless the result is what Python's would be."""
    if not (lanes := _first_lanes(pieces)):
        return None
    data = pa.py_buffer(b"".join([part for each in pieces for part in (b'{"":[', each, b"]}\n")]))
    ends = pa.py_buffer(np.cumsum([0, *(len(piece) + 8 for piece in pieces)]))
    texts = pa.Array.from_buffers(pa.large_binary(), len(pieces), [None, ends, data])
    cells = ",".join(_named(name) + _PLAIN_CELL for name in lanes)
    if not pc.all(pc.match_substring_regex(texts, rf'^\{{"":\[(\]|\{{{cells}\}})')).as_py():
        return None
    row = pa.struct({name: lane_type(lane) for name, lane in lanes.items()})
    lists = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=data.size + 1),
        pyarrow.json.ParseOptions(
            pa.schema({"": pa.list_(row)}), unexpected_field_behavior="error"
        ),
    )[0].chunk(0)
    lists.validate(full=True)
    columns = dict(zip(lanes, lists.flatten().flatten(), strict=True))
    if len(lists) != len(pieces) or any(
        _may_differ(name, lanes[name], column, texts) for name, column in columns.items()
    ):
        return None
    counts, blocks = np.diff(to_numpy(lists.offsets)).tolist(), []
    for start in range(0, total := sum(counts), BLOCK_ROWS):
        size = min(BLOCK_ROWS, total - start)
        parts = ((name, column.slice(start, size)) for name, column in columns.items())
        own = {n: MixedColumn(size, {lanes[n]: p} if p.null_count < size else {}) for n, p in parts}
        blocks.append((size, own))
    names = tuple(lanes)
    return Columns(counts, [names if count else () for count in counts], blocks)


def _first_lanes(pieces: Sequence[memoryview]) -> dict[str, str]:
    """Guess each column's type from the first row."""
    start = str(next(filter(None, pieces), b"0"), "utf-8")
    row = json.JSONDecoder().raw_decode(start)[0]
    return (
        {name: LANES.get(type(cell), TEXT) for name, cell in row.items()}
        if type(row) is dict
        else {}
    )


def _may_differ(name: str, lane: str, column: pa.Array, texts: pa.Array) -> bool:
    """Look for text that spells a NaN, and for integers that Arrow has made floats."""
    if lane == TEXT:
        shortest = pc.min(pc.binary_length(column)).as_py() or 0
        is_short = shortest <= max(map(len, NON_FINITE))
        return is_short and bool(pc.any(pc.is_in(column, from_texts(list(NON_FINITE)))).as_py())
    if lane == FLOAT and pc.any(pc.equal(column, pc.floor(column))).as_py():
        return bool(pc.any(pc.match_substring_regex(texts, _named(name) + r"-?\d+[,}]")).as_py())
    return False


def _named(name: str) -> str:
    return re.escape(dump(name)) + ":"
