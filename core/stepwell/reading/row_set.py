"""The cached segments that hold some runs, end to end. A "row" is a place in that sequence."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from stepwell.reading.cache import segment as segment_files
from stepwell.reading.cache.segment import Segment, Spans
from stepwell.reading.cache.table import CachedTable
from stepwell.reading.columns import cells, kinds
from stepwell.reading.columns.arrays import from_numpy, from_texts
from stepwell.reading.columns.block import Column, Rows, joined_column, picked
from stepwell.reading.columns.cells import Cells
from stepwell.reading.key_lists import KeyList, all_addresses

Result = TypeVar("Result")

_BATCH_VALUES = 1_000_000
_GAP = 4000  # so many unwanted values are read, rather than skipped by another read


class RowSet:
    """Gives rows as they are stored, before any rule on order or attempts."""

    def __init__(self, table: CachedTable, run_ids: Collection[str]) -> None:
        self.table = table
        self.has_steps = table.name == "metrics"
        self.run_codes = {run_id: code for code, run_id in enumerate(run_ids)}
        found = {e.first: e for run_id in run_ids for e in table.entries_by_run.get(run_id, ())}
        self._entries = [found[first] for first in sorted(found)]
        self._starts = np.cumsum([0, *(entry.rows for entry in self._entries)])
        self.length = int(self._starts[-1])
        self._numbers: dict[str, Rows] = {}
        self._picks: Counter[str] = Counter()
        self._last_others: tuple[object, Any] = None, None
        self._writer_codes = {"": 0}
        self._wanted: dict[int, Any] = {}  # by segment that has other runs too: which rows count
        spans = [self._read(at, partial(self._spans, at)) for at in range(len(self._entries))]
        self.spans = Spans._make(np.hstack([np.zeros((len(Spans._fields), 0), np.int64), *spans]))
        self.writers = list(self._writer_codes)

    def _read(self, index: int, take: Callable[[Segment], Result]) -> Result:
        return self.table.segments.read(self._entries[index], take)

    def _spans(self, index: int, segment: Segment) -> Any:
        """Number a segment's runs and writers as this set does. Another run becomes -1."""
        segment.check_rows(self.run_codes.__contains__)
        spans, known = Spans._make(segment.spans), self._writer_codes
        runs = np.array([self.run_codes.get(run_id, -1) for run_id in segment.runs])[spans.runs]
        writers = np.array([known.setdefault(each, len(known)) for each in segment.writers])
        if runs.min() < 0:
            self._wanted[index] = (runs >= 0).repeat(spans.sizes)
        return np.array(spans._replace(runs=runs, writers=writers[spans.writers]))

    @cached_property
    def span_starts(self) -> Any:
        return self.spans.sizes.cumsum() - self.spans.sizes

    @cached_property
    def writer_numbers(self) -> Any:
        return np.array([int(writer or "0", 16) for writer in self.writers], np.uint64)

    def spans_of(self, rows: Rows) -> Rows:
        return np.searchsorted(self.span_starts, rows, side="right") - 1

    def runs_of(self, rows: Rows) -> Rows:
        """Find the rows' runs, as in `run_codes`."""
        return self.spans.runs[self.spans_of(rows)]

    def first_row_after(self, row_id: int) -> int:
        for index, entry in enumerate(self._entries):
            if entry.last > row_id:
                ids = self._read(index, lambda segment: segment.numbers("id"))
                return int(self._starts[index] + ids.searchsorted(row_id, side="right"))
        return self.length

    def keys(self, first_row: int = 0) -> KeyList:
        """List the keys, in order of first use. Some may be other runs' keys."""
        lists = (self._read(at, lambda segment: segment.keys) for at in self._from(first_row))
        return all_addresses(*dict.fromkeys(lists))

    def _from(self, first_row: int) -> range:
        return range(int(self._starts.searchsorted(first_row, "right")) - 1, len(self._entries))

    def numbers(self, name: str, rows: Rows | None = None) -> Rows:
        """Read the `id`, `step`, `time` or `sequence` of these rows, or of all."""
        rows = self._unless_all(rows)
        if name == "step" and not self.has_steps:  # system metrics count their rows instead
            return np.arange(self.length) if rows is None else rows
        # A few rows are picked from their segments, until that has cost as much as reading all.
        if (
            name not in self._numbers
            and rows is not None
            and 4 * len(rows) < self.length
            and self._picks[name] < 2 * len(self._entries)
        ):
            found = np.empty(len(rows), np.int64)
            for index, places in self._by_segment(rows):
                self._picks[name] += 1
                chosen = rows[places] - self._starts[index]
                found[places] = self._read(index, partial(Segment.numbers, name=name, rows=chosen))
            return found
        if name not in self._numbers:
            whole = np.empty(self.length, np.int64)
            for index, (start, stop) in enumerate(pairwise(self._starts)):
                self._read(index, partial(Segment.numbers, name=name, out=whole[start:stop]))
            self._numbers[name] = whole
        return self._numbers[name] if rows is None else self._numbers[name][rows]

    def _by_segment(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """Yield each segment that has some of the rows, and their places in `rows`."""
        order = rows.argsort(kind="stable")
        bounds = rows[order].searchsorted(self._starts)
        for index in np.flatnonzero(np.diff(bounds)).tolist():
            yield index, order[bounds[index] : bounds[index + 1]]

    def timestamps(self, rows: Rows | None) -> pa.Array:
        """Read the rows' timestamps as they are stored."""
        return self._timestamps if rows is None else self._timestamps.take(from_numpy(rows))

    @cached_property
    def _timestamps(self) -> pa.Array:
        found = [self._read(at, lambda s: s.texts("timestamp")) for at in range(len(self._entries))]
        return pa.concat_arrays(found or [from_texts([])])

    @cached_property
    def _has_every_time(self) -> bool:
        return all(self._read(at, lambda s: s.has_every_time) for at in range(len(self._entries)))

    def times(self, rows: Rows | None) -> pa.Array:
        """Read the rows' times. Null where another program stored something else."""
        if self._has_every_time:
            return from_numpy(self.numbers("time", rows)).view(segment_files.TIME)
        return segment_files.times_of(self.timestamps(rows))

    def batches(self, keys: Sequence[str], first_row: int = 0) -> Iterator[tuple[int, Cells]]:
        """Read the values of keys, as many at a time as suit memory. Each batch comes with the
        place in `keys` of its first. Rows of other runs, or before `first_row`, are left out."""
        segments = self._from(first_row)
        lists = {at: self._read(at, lambda segment: segment.keys) for at in segments}
        found = {each: _columns(each, keys) for each in set(lists.values())}
        sizes = np.zeros(len(keys), np.int64)
        for at in segments if len(keys) > 1 else ():
            codes, columns = found[lists[at]]
            sizes[codes] += self._read(at, lambda segment: segment.counts)[columns]
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _BATCH_VALUES)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(keys)]):
            pieces = []
            for at in segments:
                take = partial(_addressed, keys, found, start, stop)
                if read := self._read(at, take):
                    piece = self._narrowed(read[1], at, first_row - int(self._starts[at]))
                    pieces.append((read[0] - start, int(self._starts[at]), piece))
            yield start, self._merged(stop - start, pieces)

    def _merged(self, keys: int, pieces: list[tuple[Rows, int, Cells]]) -> Cells:
        if keys != 1 or not 0 < sum(len(piece.rows) for _, _, piece in pieces) == self.length:
            return cells.merged(keys, pieces, np.int64)
        values = np.concatenate([piece.values for _, _, piece in pieces])
        tags = np.concatenate([piece.tags for _, _, piece in pieces])
        return Cells(np.array([self.length]), self._every_row, values, tags)

    @cached_property
    def _every_row(self) -> Rows:
        """Shared by the keys that fill every row, so that those need no lookups."""
        return np.arange(self.length)

    def _unless_all(self, rows: Rows | None) -> Rows | None:
        is_all = rows is not None and len(rows) == self.length and rows.base is self._every_row
        return None if is_all else rows

    def _narrowed(self, piece: Cells, index: int, first_row: int) -> Cells:
        if index in self._wanted:
            piece = piece.where(self._wanted[index][piece.rows])
        return piece.where(piece.rows >= first_row) if first_row > 0 else piece

    def other_values(self, key: str, rows: Rows, whole: bool = True) -> Column:
        """Read the exact values of a key's cells that are tagged LONG or OTHER, in these rows.

        Unless `whole`, a logged table may be a placeholder.
        """

        def read(segment: Segment) -> Column:
            segment.check_rows(self.run_codes.__contains__)  # a table's damage shows only now
            return other_values_in(segment, key, whole)

        pieces = []
        for index, places in self._by_segment(rows):
            if self._last_others[0] != (key, index, whole):  # run after run asks for the same
                self._last_others = (key, index, whole), self._read(index, read)
            column = self._last_others[1]
            chosen = column.positions().searchsorted(rows[places] - self._starts[index])
            pieces.append((0, picked(column, chosen)._replace(rows=places)))
        every = joined_column(pieces, -1)
        return picked(every, every.positions().argsort(kind="stable"))._replace(rows=None)


def _columns(held: KeyList, keys: Sequence[str]) -> tuple[Rows, Rows]:
    """Return the places in `keys` of those that a segment has, and their places in it."""
    if len(keys) == 1:
        columns = np.array([held.place_of(keys[0])])
    elif keys is held.addresses:
        columns = np.arange(len(keys))
    else:
        columns = np.fromiter(map(held.places.get, keys, repeat(-1)), np.int64, len(keys))
    return np.flatnonzero(columns >= 0), columns[columns >= 0]


def _addressed(
    keys: Sequence[str], found: dict[KeyList, Any], start: int, stop: int, segment: Segment
) -> tuple[Rows, Cells] | None:
    """Read a segment's share of `keys[start:stop]`. Returns their places too."""
    held = segment.keys
    codes, columns = found.get(held) or _columns(held, keys)
    if len(keys) > 1:
        part = slice(*codes.searchsorted((start, stop)))
        codes, columns = codes[part], columns[part]
    if not len(codes):
        return None
    if held.shared:
        places = (held.shared.get(keys[c]) or [at] for c, at in zip(codes, columns, strict=True))
        pieces = [
            (np.array([n]), 0, _literal_first(segment, each)) for n, each in enumerate(places)
        ]
        return codes, cells.merged(len(codes), pieces, np.uint16)
    if len(columns) == 1 or (np.diff(columns) == 1).all():
        return codes, segment.cells(int(columns[0]), int(columns[-1]) + 1)
    order = columns.argsort()
    return codes[order], _scattered(segment, columns[order])


def _scattered(segment: Segment, columns: Rows) -> Cells:
    """Read keys that do not all lie side by side. `columns` ascends."""
    counts = segment.counts
    ends = counts.cumsum()[columns]
    far = np.flatnonzero(np.diff(ends) - counts[columns[1:]] > _GAP) + 1
    pieces = []
    for near in np.split(columns, far):
        read = segment.cells(int(near[0]), int(near[-1]) + 1)
        pieces.append(
            read.at(cells.ranges(read.bounds[near - near[0]], counts[near]), counts[near])
        )
    return Cells._make(map(np.concatenate, zip(*pieces, strict=True)))


def _literal_first(segment: Segment, columns: list[int]) -> Cells:
    """Where a row has both a literal key and a nested value of its address, take the literal."""
    pieces = [segment.cells(column, column + 1) for column in columns]
    every = Cells._make(map(np.concatenate, zip(*pieces, strict=True)))
    places = np.unique(every.rows, return_index=True)[1]
    return every.at(places, np.array([len(places)]))


def other_values_in(segment: Segment, key: str, whole: bool) -> Column:
    segment.require(lambda each: whole and each == key)
    held = segment.keys
    places = held.shared.get(key) or ([held.places[key]] if key in held else [])
    found = [each for place in places if (each := segment.other_values(held.paths[place]))]
    if len(found) < 2:
        return found[0] if found else Column(kinds.NULL, None, pa.nulls(0))
    every = joined_column([(0, column) for column in found], -1)
    return picked(every, np.unique(every.positions(), return_index=True)[1])
