"""Keeps the tables of one key as columns: a file for each of the reader's segments.

A segment's name stands for its rows, so a file of that name is never out of date. A file has a line
that lists its tables and blocks, and then each block's lanes. What cannot be read is made again.
"""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import pyarrow as pa

from stepwell.features.media.table import Table
from stepwell.kernel.records.decoding import leaves, parse
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.storage.location import list_folder
from stepwell.reading.cache import checked_files
from stepwell.reading.cache.manifest import Entry
from stepwell.reading.gc_pause import gc_paused
from stepwell.reading.mixed_column import MixedColumn, lane_type
from stepwell.reading.source import Reading

TYPE, ROWS = "/_type", "/_value"
BLOCK_ROWS = 4096

_MARK = Table.TYPE.encode()
_Lanes = dict[str, list[int]]  # each one's offset, size and checksum
# Threads that find the same file missing take turns, so that only the first makes it.
_making: dict[Path, threading.Lock] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_making.clear)


class Contents(NamedTuple):
    """The tables in one file. The first three fields have an item for each."""

    ids: list[int]  # in `metrics`
    counts: list[int]
    layouts: list[int]  # places in `names`
    names: list[list[str]]
    blocks: list[tuple[int, dict[str, _Lanes]]]  # each one's number of rows, and its columns


class Block(NamedTuple):
    """Some rows, of tables that were stored one after another."""

    entry: Entry
    number: int
    length: int
    columns: dict[str, _Lanes]


class TableCache:
    """Gives the files of one key, as they must be for one snapshot of the database."""

    def __init__(self, reading: Reading, key: str) -> None:
        name = hashlib.sha256(storable_text(key).encode()).hexdigest()[:32]
        self.folder = reading.location.cache / "tables" / name
        self._reading, self._key = reading, key
        self._lock = _making.setdefault(self.folder, threading.Lock())
        self._starts: dict[str, int] = {}  # of each file's lanes
        # For files that the folder would not take, or that have failed once.
        self._spool = tempfile.SpooledTemporaryFile(32 << 20)  # noqa: SIM115
        self._spooled: dict[str, int] = {}

    def close(self) -> None:
        self._spool.close()

    def contents(self, entries: Sequence[Entry]) -> list[Contents]:
        with self._lock:
            loaded = list(map(self._loaded, entries))
            found = [each or self._made(entry) for entry, each in zip(entries, loaded, strict=True)]
        if None in loaded:
            kept = {entry.name for entry in self._reading.metrics().table.entries}
            finished = {name for name in list_folder(self.folder) if not name.startswith("draft")}
            checked_files.tidy(self.folder, kept, finished)
        return found

    def column(self, block: Block, name: str) -> MixedColumn:
        lanes = {}
        for lane, place in block.columns.get(name, {}).items():
            data = pa.py_buffer(self._bytes(block.entry, *place))
            lanes[lane] = pa.ipc.read_record_batch(data, _schema(lane)).column(0)
        return MixedColumn(block.length, lanes)

    def _bytes(self, entry: Entry, offset: int, size: int, checksum: int) -> bytes:
        with suppress(OSError), open(f"{self.folder}/{entry.name}", "rb", buffering=0) as file:
            file.seek(self._starts[entry.name] + offset)
            if google_crc32c.value(data := file.read(size)) == checksum:
                return data
        with self._lock:
            if entry.name not in self._spooled:
                self._made(entry, spool=True)
            self._spool.seek(self._spooled[entry.name] + offset)
            return self._spool.read(size)

    def _loaded(self, entry: Entry) -> Contents | None:
        path = self.folder / entry.name
        with suppress(OSError, checked_files.DamagedError), path.open("rb") as file:
            self._starts[entry.name] = len(line := file.readline())
            return Contents(*checked_files.unsealed(line, _label(entry)))
        return None

    @gc_paused()
    def _made(self, entry: Entry, spool: bool = False) -> Contents:
        contents, lanes = _encoded(dict(self._tables(entry)))
        line = checked_files.sealed(list(contents), _label(entry))
        self._starts[entry.name] = len(line)
        if not checked_files.publish(self.folder / entry.name, [line, *lanes]) or spool:
            self._spooled[entry.name] = self._spool.seek(0, os.SEEK_END)
            self._spool.writelines(lanes)
        return contents

    def _tables(self, entry: Entry) -> Iterator[tuple[int, list[dict[str, Any]]]]:
        query = "SELECT id, CAST(metrics AS BLOB) FROM metrics WHERE id BETWEEN ? AND ? ORDER BY id"
        for row_id, payload in self._reading.db.execute(query, [entry.first, entry.last]):
            values = _values(payload) if _MARK in payload else {}
            rows = values.get(self._key + ROWS)
            if values.get(self._key + TYPE) == Table.TYPE and type(rows) is list:
                yield row_id, [row if type(row) is dict else {} for row in rows]


@cache
def _schema(lane: str) -> pa.Schema:
    return pa.schema({"": lane_type(lane)})


def _label(entry: Entry) -> str:
    """Name a file for its checksum. Arrow's version is in it, since it decides the offsets."""
    return f"{entry.name} {pa.__version__}"


def _values(payload: bytes) -> dict[str, Any]:
    """Give a row's values by address. The reader has refused a wanted run's damaged row."""
    try:
        row = parse(payload)
    except ValueError:  # another program may have written a bare NaN
        try:
            row = json.loads(payload, parse_constant=str)
        except (ValueError, RecursionError):
            return {}
    return dict(leaves(row)) if type(row) is dict else {}


def _encoded(tables: dict[int, list[dict[str, Any]]]) -> tuple[Contents, list[bytes]]:
    known: dict[tuple[str, ...], int] = {}
    names = (tuple(dict.fromkeys(chain.from_iterable(rows))) for rows in tables.values())
    layouts = [known.setdefault(each, len(known)) for each in names]
    every = list(chain.from_iterable(tables.values()))
    blocks, body, offset = [], [], 0
    for start in range(0, len(every), BLOCK_ROWS):
        rows, columns = every[start : start + BLOCK_ROWS], dict[str, _Lanes]()
        for name in sorted(set().union(*rows)):
            places = columns[storable_text(name)] = {}
            for lane, array in MixedColumn.of([row.get(name) for row in rows]).lanes.items():
                body.append(data := pa.record_batch([array], [""]).serialize().to_pybytes())
                places[lane] = [offset, len(data), google_crc32c.value(data)]
                offset += len(data)
        blocks.append((len(rows), columns))
    listed = [list(map(storable_text, each)) for each in known]
    return Contents(list(tables), list(map(len, tables.values())), layouts, listed, blocks), body
