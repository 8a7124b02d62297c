"""Adds a run's rows to a lake so that each is there once, and merges its small files.

A stream's files cover ranges of positions that do not overlap. Rows that fall into a file's range
and are not in it are merged with that file.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes.columns import from_numpy, to_numpy
from stepwell_integrations.lake import encoding, layout, parquet_files, pieces
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.pieces import Piece
from stepwell_integrations.lake.record_files import ID_COLUMNS
from stepwell_integrations.lake.store import Store

FULL = 2_000_000  # values in a merged file. Merging them takes about 300 MB
_KEPT_BYTES = 8 << 20  # of small files, which a merge then need not fetch


class RunWriter:
    """Other writers may add to the same run, but in a data folder they take turns."""

    def __init__(self, store: Store, project: str, run_id: str, run_name: str) -> None:
        self.run_name = run_name
        self.written: list[str] = []
        self._store, self._project, self._run_id = store, project, run_id
        self._files: dict[str, list[DataFile]] = {}
        self._kept: dict[str, bytes] = {}
        self._unsure: tuple[DataFile, bytes] | None = None

    def files(self, table: str) -> list[DataFile]:
        if table not in self._files:
            self.know(table, layout.all_files(self._store, table, self._project, self._run_id))
        return self._files[table]

    def know(self, table: str, files: Iterable[DataFile]) -> None:
        self._files[table] = list(files)

    def standing_files(self) -> list[str]:
        """Name the files that it has written and has not merged into others since."""
        there = {file.name for files in self._files.values() for file in files}
        return [name for name in dict.fromkeys(self.written) if name in there]

    def forget(self, tables: Iterable[str] = layout.ROW_TABLES) -> None:
        """Have the files listed again, since someone else may have changed them."""
        for table in tables:
            self._files.pop(table, None)

    def lacking(self, table: str, keys: pa.Table, exact: bool = False) -> NDArray[np.bool_]:
        """Tell which rows the lake lacks. With `exact`, also those that only an old file has."""
        streams, positions = pieces.streams_of(keys)
        lacks = np.ones(len(keys), np.bool_)
        with self._working():
            if self._unsure:  # a request that timed out may land yet, so it must be this very file
                self._put(*self._unsure)
            for file in self.files(table):
                if file.stream not in streams or (exact and file.rows is None):
                    continue
                inside = streams[file.stream]
                inside = inside[
                    (positions[inside] >= file.first) & (positions[inside] <= file.last)
                ]
                if len(inside) and not self._is_same(file, positions[inside]):
                    known = pc.is_in(keys["id"].take(from_numpy(inside)), self._ids_in(file))
                    inside = inside[to_numpy(pc.indices_nonzero(known.combine_chunks()))]
                lacks[inside] = False
        return lacks

    @staticmethod
    def _is_same(file: DataFile, positions: NDArray[Any]) -> bool:
        return (len(positions), positions.min(), positions.max()) == (file.rows, *file[6:8])

    def _ids_in(self, file: DataFile) -> pa.Array:
        if file.rows is None:
            return self._read(file).column("id")
        name = ID_COLUMNS.get(file.table, "log_id")
        with self._store.open(file.name) as source:
            opened = pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
            if opened.num_row_groups > 8:  # one request costs less than one for each group
                return self._read(file).column("id")
            ids = opened.read([name], use_threads=False)[name].unique()
            bare = (parquet_files.notes_of(opened) or {}).get("bare", {}).get("id")
        return self._read(file).column("id") if bare else ids

    def add(self, stretches: Sequence[Records], are_lacking: bool = False) -> None:
        """Add records that belong in one table, but for those that the lake has."""
        table = pieces.table_of(stretches[0].kind)
        with self._working():
            piece = pieces.piece_of(stretches)
            if not are_lacking:
                piece = piece.at(np.flatnonzero(self.lacking(table, piece.rows)))
            for stream, places in pieces.streams_of(piece.rows)[0].items():
                self._add(table, stream, piece.at(places).in_order())

    def _add(self, table: str, stream: str, piece: Piece) -> None:
        """Cut a stream's rows at the edges of its files, and merge only those that fall inside."""
        positions = pieces.streams_of(piece.rows)[1]
        own = [file for file in self.files(table) if file.stream == stream]
        done = 0
        for cluster in _clusters(own):
            start = int(positions.searchsorted(cluster[0].first))
            stop = int(positions.searchsorted(max(file.last for file in cluster), "right"))
            if done < start:
                self._put(*self._encoded(table, piece.at(np.arange(done, start))))
            if start < stop:
                self._merge(cluster, piece.at(np.arange(start, stop)))
            done = stop
        if done < len(piece):
            self._put(*self._encoded(table, piece.at(np.arange(done, len(piece)))))

    def tidy(
        self, fewest: int = 2, busy: Collection[str] = (), tables: Iterable[str] | None = None
    ) -> None:
        """Merge small files where there are `fewest` in a row, finish merges that broke off, and
        rewrite files that have an earlier name. The streams in `busy` are another writer's."""
        with self._working():
            for group in list(self.untidy(fewest, busy, tables)):
                self._merge(group)

    def untidy(
        self, fewest: int = 2, busy: Collection[str] = (), tables: Iterable[str] | None = None
    ) -> Iterator[list[DataFile]]:
        tag = layout.name_tag(self.run_name)
        for table in list(self._files) if tables is None else tables:
            streams = defaultdict(list)
            for file in self.files(table):
                streams[file.stream].append(file)
            for stream in streams.keys() - set(busy):
                for group in _groups(streams[stream]):
                    is_stale = any(f.is_staged or f.tag not in (tag, "") for f in group)
                    if len(group) >= fewest or is_stale or len(_clusters(group)) < len(group):
                        yield group

    def drop_damaged(self, table: str) -> None:
        """Remove the files that cannot be read, or differ in size from what their names say."""
        for file in list(self.files(table)):
            with suppress(encoding.DamagedFileError):
                if file.rows in (None, len(self._read(file))):
                    continue
            self._store.delete(file.name)
            self._files[table].remove(file)

    def _merge(self, files: Sequence[DataFile], added: Piece | None = None) -> None:
        """Replace files by one. No glob may see both, so it waits elsewhere while they go."""
        table = files[0].table
        newest_first = sorted(files, key=lambda file: (file.rows is None, file.first))
        parts = [*([] if added is None else [added]), *map(self._read, newest_first)]
        if parts := [part for part in parts if len(part)]:
            merged, content = self._encoded(table, pieces.united(parts))
            staged = layout.staged_name(merged.name)
            self._store.put(layout.merge_mark(table), b"")
            self._store.put(staged, content)
        for file in files:
            if not parts or file.name != staged:
                self._store.delete(file.name)
            self._kept.pop(file.name, None)
            self._files[table].remove(file)
        if parts:
            self._store.move(staged, merged.name)
            self._files[table].append(merged)
            self.written.append(merged.name)

    def _encoded(self, table: str, piece: Piece) -> tuple[DataFile, bytes]:
        return encoding.encode(table, self._project, self._run_id, self.run_name, piece)

    def _put(self, file: DataFile, content: bytes) -> None:
        self._unsure = file, content
        self._store.put(file.name, content)
        self._unsure = None
        if file.table in self._files and file not in self._files[file.table]:
            self._files[file.table].append(file)
        self.written.append(file.name)
        if sum(map(len, self._kept.values())) + len(content) <= _KEPT_BYTES:
            self._kept[file.name] = content

    def _read(self, file: DataFile) -> Piece:
        return encoding.piece_in(file, self._kept.get(file.name) or self._store.get(file.name))

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.forget()
            raise


def _clusters(files: Iterable[DataFile]) -> list[list[DataFile]]:
    """Sort a stream's files, and gather those whose ranges overlap."""
    found: list[list[DataFile]] = []
    end = None
    for file in sorted(files, key=lambda each: each.first):
        if end is None or file.first > end:
            found.append([])
        found[-1].append(file)
        end = file.last if end is None else max(end, file.last)
    return found


def _groups(files: Iterable[DataFile]) -> list[list[DataFile]]:
    """Gather neighbours that fit one file. One that is half full, or old, is left alone."""
    groups: list[list[DataFile]] = []
    room = 0
    for cluster in _clusters(files):
        weight = sum(FULL if file.rows is None else file.values for file in cluster)
        weight = FULL + 1 if weight > FULL // 2 else weight
        if weight > room:
            groups.append([])
            room = FULL
        groups[-1] += cluster
        room -= weight
    return groups
