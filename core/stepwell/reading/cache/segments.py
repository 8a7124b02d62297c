"""Makes and opens a table's segments. Any that cannot be read is decoded again."""

import sqlite3
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

import orjson

from stepwell.reading.cache import checked_files, segment_writer
from stepwell.reading.cache.manifest import Entry, anchor_of
from stepwell.reading.cache.segment import LeftOutError, Segment
from stepwell.reading.columns import arrow_reader, cells, decoder, scan
from stepwell.reading.columns.decoder import DecodedChunk
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.columns.scan import Chunk

Result = TypeVar("Result")
Report = Callable[[float], None]

_MAX_ROWS = cells.MAX_ROWS
_MAX_BYTES = 8 << 20  # of decoded values
# The last segments are decoded again with new rows, until they have this much JSON and, so that
# their list of keys is a small part of them, this many rows.
_MERGED_BYTES = 4 << 20
_MERGED_ROWS = 32


class Segments:
    def __init__(self, db: sqlite3.Connection, table: str, folder: Path) -> None:
        self._db = db
        self._table = scan.JSON_TABLES[table].cached
        self._folder = folder
        self._open: dict[str, Segment] = {}
        # For segments that the folder would not take, or that have failed once.
        self._spool = tempfile.SpooledTemporaryFile(32 << 20)  # noqa: SIM115
        self._spool_lock = threading.Lock()
        self._spooled: dict[str, Segment] = {}

    def close(self) -> None:
        self._spool.close()

    def read(self, entry: Entry, take: Callable[[Segment], Result], keep: bool = True) -> Result:
        """Return what `take` gets from a segment. With `keep`, its header stays in memory."""
        try:
            return self._read(entry, take, keep)
        except LeftOutError:
            twin = entry._replace(name=entry.name + checked_files.WHOLE)
            if twin.name not in self._spooled and not (self._folder / twin.name).exists():
                self._write_again(twin, spool=False)
            return self._read(twin, take, keep)

    def _read(self, entry: Entry, take: Callable[[Segment], Result], keep: bool) -> Result:
        try:
            found = self._spooled.get(entry.name) or self._open.get(entry.name) or self._load(entry)
            if keep:
                self._open[entry.name] = found
            return take(found)
        except (OSError, checked_files.DamagedError):
            self._write_again(entry, spool=True)
            return take(self._spooled[entry.name])

    def _write_again(self, entry: Entry, spool: bool) -> None:
        chunks = scan.scan(self._db, self._table, entry.first, entry.last)
        whole = entry.name.endswith(checked_files.WHOLE)
        self._write(entry.name, list(decoder.decode(self._table, chunks, whole=whole)), spool)

    def extended(self, entries: list[Entry], last_id: int, report: Report) -> list[Entry]:
        """Return `entries`, and segments for the rows after them."""
        entries = list(entries)
        known = self.read(entries[-1], _likely_kinds)
        pending = last_id - entries[-1].last
        start = entries[-1].last + 1
        # Polling makes many small segments. Merged like this, they stay few, at little cost.
        while entries and (end := entries[-1]).rows <= 2 * pending:
            if _is_large(end.rows + pending, end.size * (1 + pending / end.rows), end):
                break
            pending, start = pending + end.rows, entries.pop().first
        chunks = scan.scan(self._db, self._table, start, last_id, min(last_id - start + 1, 16384))
        return entries + self._decoded(_reported(chunks, start, last_id, report), known)

    def verified(self, entries: list[Entry], last_id: int, report: Report) -> list[Entry]:
        """Return segments for every row: those whose rows read the same, and new ones."""
        if entries and not _is_large(2 * entries[-1].rows, 2 * entries[-1].size, entries[-1]):
            entries = entries[:-1]  # made again, with whatever follows it
        first_id = start = scan.next_id(self._db, self._table, scan.LOWEST_ID) or 0
        found: list[Entry] = []

        def decode_up_to(end: int) -> list[Entry]:
            chunks = scan.scan(self._db, self._table, start, end)
            return self._decoded(_reported(chunks, first_id, last_id, report))

        for entry in filter(self._reads_the_same, entries):
            found += [*(decode_up_to(entry.first - 1) if start < entry.first else ()), entry]
            start = entry.last + 1
        return found + decode_up_to(last_id)

    def _reads_the_same(self, entry: Entry) -> bool:
        start = entry.first
        for last, checksum in entry.chunks:
            first = scan.next_id(self._db, self._table, start)
            if first is None or first > last:
                return False
            if decoder.checksum_of(scan.fetch(self._db, self._table, first, last)) != checksum:
                return False
            start = last + 1
        return True

    def _decoded(self, chunks: Iterable[Chunk], known: decoder.Known | None = None) -> list[Entry]:
        groups = _grouped(decoder.decode(self._table, chunks, known, whole=False))
        return [
            entry._replace(anchor=anchor_of(self._db, self._table.name, entry.last))
            for entry in map(itemgetter(1), map_ahead(self._store, groups, 1))
        ]

    def _store(self, chunks: Sequence[DecodedChunk]) -> Entry:
        """Runs on another thread."""
        first, last, size = chunks[0].first, chunks[-1].last, sum(each.size for each in chunks)
        checksums = [[each.last, each.checksum] for each in chunks]
        name = f"{first}-{last}-{size}-{zlib.crc32(orjson.dumps(checksums)):08x}"
        rows = sum(len(each.structure) for each in chunks)
        values = sum(len(part.cells.values) for each in chunks for part in each.parts)
        return Entry(name, first, last, rows, size, 0, self._write(name, chunks), values, checksums)

    def _write(self, name: str, chunks: Sequence[DecodedChunk], spool: bool = False) -> list[str]:
        parts, runs = segment_writer.encode(chunks, name)
        if not checked_files.publish(self._folder / name, parts) or spool:
            with self._spool_lock:
                start = self._spool.seek(0, 2)
                self._spool.writelines(parts)
            self._spooled[name] = Segment(name, parts[0], partial(self._read_spool, start))
        return runs

    def _load(self, entry: Entry) -> Segment:
        path = f"{self._folder}/{entry.name}"

        def read(offset: int, size: int) -> bytes:
            with open(path, "rb", buffering=0) as file:
                file.seek(offset)
                return file.read(size)

        with open(path, "rb") as file:
            return Segment(entry.name, file.readline(), read)

    def _read_spool(self, start: int, offset: int, size: int) -> bytes:
        with self._spool_lock:
            self._spool.seek(start + offset)
            return self._spool.read(size)


def _is_large(rows: int, size: float, like: Entry) -> bool:
    """Tell whether so many rows and bytes are too many to decode again."""
    has_many_keys = like.values > arrow_reader.MAX_KEYS * like.rows
    return size > _MERGED_BYTES and (rows > _MERGED_ROWS or not has_many_keys)


def _likely_kinds(last: Segment) -> decoder.Known:
    return last.kinds if len(last.keys) <= arrow_reader.MAX_KEYS else {}


def _grouped(chunks: Iterable[DecodedChunk]) -> Iterator[list[DecodedChunk]]:
    """Gather the chunks of each segment."""
    group: list[DecodedChunk] = []
    rows = size = 0
    for chunk in chunks:
        more = chunk.left_out + sum(part.cells.values.nbytes for part in chunk.parts)
        more += sum(c.values.nbytes for part in chunk.parts for c in part.others.values())
        if group and (rows + len(chunk.structure) > _MAX_ROWS or size + more > _MAX_BYTES):
            yield group
            group, rows, size = [], 0, 0
        group.append(chunk)
        rows, size = rows + len(chunk.structure), size + more
    if group:
        yield group


def _reported(chunks: Iterable[Chunk], first: int, last: int, report: Report) -> Iterator[Chunk]:
    for chunk in chunks:
        yield chunk
        report((chunk.last - first + 1) / (last - first + 1))
