"""Makes and opens a table's segments. Any that cannot be read is decoded again."""

import sqlite3
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from stepwell.reading.cache import checked_files, segment
from stepwell.reading.cache.manifest import Entry, anchor_of
from stepwell.reading.cache.segment import Segment
from stepwell.reading.columns import decoder, scan
from stepwell.reading.columns.block import Block
from stepwell.reading.columns.scan import Chunk

Result = TypeVar("Result")

_MERGED_BYTES = 2 << 20  # the last segments are decoded again with new rows, up to this size


class Segments:
    def __init__(self, db: sqlite3.Connection, table: str, folder: Path) -> None:
        self._db = db
        self._table = scan.JSON_TABLES[table]
        self._folder = folder
        self._open: dict[str, Segment] = {}
        # For segments that the folder would not take, or that have failed once.
        self._spool = tempfile.SpooledTemporaryFile(32 << 20)  # noqa: SIM115
        self._spool_lock = threading.Lock()
        self._spooled: dict[str, Segment] = {}

    def close(self) -> None:
        self._spool.close()

    def read(self, entry: Entry, take: Callable[[Segment], Result], keep: bool = True) -> Result:
        """What `take` gets from a segment. With `keep`, its list of pieces stays in memory."""
        try:
            found = self._spooled.get(entry.name) or self._open.get(entry.name) or self._load(entry)
            if keep:
                self._open[entry.name] = found
            return take(found)
        except (OSError, checked_files.DamagedError):
            chunk = scan.fetch(self._db, self._table, entry.first, entry.last)
            list(decoder.decode(self._table, [chunk], partial(self._store, spool=True)))
            return take(self._spooled[entry.name])

    def extended(
        self, entries: list[Entry], last_id: int, report: Callable[[float], None]
    ) -> list[Entry]:
        """`entries`, and segments for the rows after them."""
        entries = list(entries)
        known = self.read(entries[-1], lambda last: last.kinds)
        pending = last_id - entries[-1].last
        start = entries[-1].last + 1
        # Polling makes many small segments. Merged like this, they stay few, at little cost.
        while entries and (end := entries[-1]).rows <= 2 * pending:
            if end.size * (1 + pending / end.rows) > 2 * _MERGED_BYTES:
                break
            pending, start = pending + end.rows, entries.pop().first
        chunks = scan.scan(
            self._db, self._table, start, last_id, span=min(last_id - start + 1, 16384)
        )
        return entries + self._decoded(_reported(chunks, start, last_id, report), known)

    def verified(
        self, entries: list[Entry], last_id: int, report: Callable[[float], None]
    ) -> list[Entry]:
        """Segments for every row: those of `entries` whose rows read the same, and new ones."""
        # A small last segment is made again, with whatever follows it.
        whole = entries[:-1] if entries and entries[-1].size < _MERGED_BYTES else entries
        names = {entry.name: entry for entry in whole}
        kept = []
        first_id = scan.next_id(self._db, self._table, scan.LOWEST_ID) or 0

        def chunks() -> Iterator[Chunk]:
            start = first_id
            for entry in whole:
                span = max(entry.last - start + 1, 1)
                yield from scan.scan(self._db, self._table, start, entry.last, span)
                start = max(start, entry.last + 1)
            yield from scan.scan(self._db, self._table, start, last_id)

        def changed() -> Iterator[Chunk]:
            for chunk in _reported(chunks(), first_id, last_id, report):
                if names and (entry := names.get(_name(chunk))):
                    kept.append(entry)
                else:
                    yield chunk

        return sorted(self._decoded(changed()) + kept, key=lambda entry: entry.first)

    def _decoded(self, chunks: Iterable[Chunk], known: decoder.Known | None = None) -> list[Entry]:
        return [
            entry._replace(anchor=anchor_of(self._db, self._table.name, entry.last))
            for entry in decoder.decode(self._table, chunks, self._store, known)
        ]

    def _store(self, chunk: Chunk, block: Block, faults: list[int], spool: bool = False) -> Entry:
        """Runs on the decoder's threads."""
        name = _name(chunk)
        parts, runs = segment.encode(block, faults, name)
        if not checked_files.publish(self._folder / name, parts) or spool:
            with self._spool_lock:
                start = self._spool.seek(0, 2)
                self._spool.writelines(parts)
            self._spooled[name] = Segment(name, parts[0], partial(self._read_spool, start))
        return Entry(name, chunk.first, chunk.last, chunk.rows, len(chunk.payloads), 0, runs)

    def _load(self, entry: Entry) -> Segment:
        path = str(self._folder / entry.name)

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


def _name(chunk: Chunk) -> str:
    checksum = zlib.crc32(chunk.payloads)
    for text in chunk.fields.values():
        checksum = zlib.crc32(text, checksum)
    return f"{chunk.first}-{chunk.last}-{len(chunk.payloads)}-{checksum:08x}"


def _reported(
    chunks: Iterable[Chunk], first: int, last: int, report: Callable[[float], None]
) -> Iterator[Chunk]:
    for chunk in chunks:
        yield chunk
        report((chunk.last - first + 1) / (last - first + 1))
