"""Keeps the tables of one key as columns: a file for each of the reader's segments.

A segment's name stands for its rows, so a file of that name is never out of date. A file has a line
that lists its tables and blocks, and then each block's lanes. What cannot be read is made again.
"""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import pyarrow as pa

from stepwell.features.media.table import Table
from stepwell.features.media.table_rows import columns_of
from stepwell.kernel.records.decoding import dump
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.storage.location import list_folder
from stepwell.reading.cache import checked_files
from stepwell.reading.cache.manifest import Entry
from stepwell.reading.cache.segment import Segment
from stepwell.reading.columns import kinds
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.gc_pause import gc_paused
from stepwell.reading.mixed_column import MixedColumn, lane_type
from stepwell.reading.payloads import LEFT_OUT, logged_in, parsed_json
from stepwell.reading.row_set import other_values_in
from stepwell.reading.source import Reading

TYPE, ROWS = "/_type", "/_value"

_Texts = dict[int, bytes | memoryview]  # the JSON of tables, by the ids of their rows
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
    damaged: list[int]  # the ids of other rows, whose tables are not JSON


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
        self._spool_lock = threading.Lock()

    def close(self) -> None:
        self._spool.close()

    def contents(self, entries: Sequence[Entry]) -> list[Contents]:
        with self._lock, gc_paused():
            found = {entry.name: self._loaded(entry) for entry in entries}
            missing = [entry for entry in entries if not found[entry.name]]
            jobs = ((entry, self._texts(entry)) for entry in missing)
            for (entry, _), made in map_ahead(lambda job: self._made(*job), jobs):
                found[entry.name] = made
        if missing:
            kept = {entry.name for entry in self._reading.metrics().table.entries}
            finished = {name for name in list_folder(self.folder) if not name.startswith("draft")}
            checked_files.tidy(self.folder, kept, finished)
        return list(filter(None, found.values()))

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
                self._made(entry, self._texts(entry), spool=True)
            self._spool.seek(self._spooled[entry.name] + offset)
            return self._spool.read(size)

    def _loaded(self, entry: Entry) -> Contents | None:
        path = self.folder / entry.name
        with suppress(OSError, checked_files.DamagedError), path.open("rb") as file:
            self._starts[entry.name] = len(line := file.readline())
            return Contents(*checked_files.unsealed(line, _label(entry)))
        return None

    def _made(self, entry: Entry, texts: _Texts, spool: bool = False) -> Contents:
        contents, lanes = _encoded(texts)
        line = checked_files.sealed(list(contents), _label(entry))
        self._starts[entry.name] = len(line)
        if not checked_files.publish(self.folder / entry.name, [line, *lanes]) or spool:
            with self._spool_lock:
                self._spooled[entry.name] = self._spool.seek(0, os.SEEK_END)
                self._spool.writelines(lanes)
        return contents

    def _texts(self, entry: Entry) -> _Texts:
        db, found = self._reading.db, _Texts()
        spans = self._reading.metrics().table.segments.read(entry, self._spans)
        query = """SELECT id, CAST(metrics AS BLOB)
            FROM (SELECT value FROM json_each(?)) CROSS JOIN metrics ON id = value"""
        for row_id, payload in db.execute(query, [dump(list(spans))]):
            if span := spans[row_id]:
                start, stop = span.split(":")
                found[row_id] = memoryview(payload)[int(start) : int(stop)]
                continue
            values = logged_in(db, "metrics", row_id)
            rows = values.get(self._key + ROWS)
            if values.get(self._key + TYPE) == Table.TYPE and type(rows) is list:
                found[row_id] = json.dumps(rows, separators=(",", ":")).encode()
        return found

    def _spans(self, segment: Segment) -> dict[int, str]:
        """List the rows that may have a table, each with where that lies if the reader knows."""
        column = other_values_in(segment, self._key + ROWS, whole=False)
        ids = segment.numbers("id", column.positions()).tolist()
        values = column.values.to_pylist() if column.kind == kinds.TEXT else [""] * len(ids)
        spans = (text[len(LEFT_OUT) :] if text.startswith(LEFT_OUT) else "" for text in values)
        return dict(zip(ids, spans, strict=True))


@cache
def _schema(lane: str) -> pa.Schema:
    return pa.schema({"": lane_type(lane)})


def _label(entry: Entry) -> str:
    """Name a file for its checksum. Arrow's version is in it, since it decides the offsets."""
    return f"{entry.name} {pa.__version__}"


def _is_json(text: bytes | memoryview) -> bool:
    with suppress(ValueError, RecursionError):
        return type(parsed_json(bytes(text))) is list
    return False


def _encoded(texts: _Texts) -> tuple[Contents, list[pa.Buffer]]:
    ids = list(texts)
    try:
        tables = columns_of(list(texts.values()))
    except (ValueError, RecursionError):  # the reader has not looked into them
        ids = [row_id for row_id in ids if _is_json(texts[row_id])]
        tables = columns_of([texts[row_id] for row_id in ids])
    known: dict[tuple[str, ...], int] = {}
    layouts = [known.setdefault(each, len(known)) for each in tables.names]
    blocks, body, offset = [], [], 0
    for length, cells in tables.blocks:
        columns = dict[str, _Lanes]()
        for name, column in cells.items():
            places = columns[storable_text(name)] = {}
            for lane, array in column.lanes.items():
                body.append(data := pa.record_batch([array], [""]).serialize())
                places[lane] = [offset, len(data), google_crc32c.value(data)]
                offset += len(data)
        blocks.append((length, columns))
    listed = [list(map(storable_text, each)) for each in known]
    return Contents(ids, tables.counts, layouts, listed, blocks, sorted(texts.keys() - ids)), body
