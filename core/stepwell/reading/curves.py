"""What runs' curves show: each key's values, less those that a later attempt has replaced."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.kernel.records.decoding import decode, leaves
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading import attempts
from stepwell.reading.cache.segment import Segment, own_type
from stepwell.reading.cache.table import CachedTable
from stepwell.reading.columns import kinds
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Column, Rows, joined_column
from stepwell.reading.columns.scan import LOWEST_ID


class Curves:
    """The segments that hold some runs, end to end. A "row" is a place in that sequence.

    A curve is a `Column` of one run, with its rows in the order logged, so not always ascending.
    """

    def __init__(
        self, table: CachedTable, runs: Sequence[StoredRun], after: int = LOWEST_ID
    ) -> None:
        """Rows with ids up to `after` are left out."""
        self._table = table
        self._runs = {run.id: run for run in runs}
        self.has_steps = table.name == "metrics"
        self._resumed = {run.id for run in runs if self.has_steps and attempts.can_hide_rows(run)}
        self._entries = [
            e for e in table.entries if e.last > after and not self._runs.keys().isdisjoint(e.runs)
        ]
        *self._starts, self.length = accumulate((entry.rows for entry in self._entries), initial=0)
        self._own: dict[str, pa.Array] = {}
        self._codes: dict[int, Any] = {}
        self._last_shown: tuple[Rows, Rows | None] = (np.array([-1]), None)
        self._keys = [table.segments.read(entry, self._checked_keys) for entry in self._entries]
        self._skipped = 0  # rows of the first segment
        if self._entries and self._entries[0].first <= after:
            ids = table.segments.read(self._entries[0], lambda segment: segment.own("id"))
            self._skipped = int(to_numpy(ids).searchsorted(after, side="right"))

    def _checked_keys(self, segment: Segment) -> list[str]:
        segment.check_rows(self._runs.__contains__)
        return segment.keys

    @cached_property
    def keys(self) -> list[str]:
        """Some may be other runs' keys."""
        return list(dict.fromkeys(chain.from_iterable(self._keys)))

    def is_resumed(self, run: StoredRun) -> bool:
        return run.id in self._resumed

    def of(self, key: str) -> dict[str, Column]:
        """The key's curve in each run that has one."""
        pieces: dict[str, list[tuple[int, Column]]] = defaultdict(list)
        read, addressed = self._table.segments.read, partial(_addressed, key)
        for index, entry in enumerate(self._entries):
            if column := read(entry, addressed):
                for run_id, piece in self._by_run(index, column):
                    pieces[run_id].append((self._starts[index], piece))
        curves = {
            run_id: self._shown(self._runs[run_id], joined_column(parts, self.length))
            for run_id, parts in pieces.items()
        }
        return {
            run_id: self._in_own_type(key, curve)
            for run_id, curve in curves.items()
            if len(curve.values)
        }

    def own(self, name: str, rows: Rows | None = None) -> pa.Array:
        """One of the table's own columns, or `time`, in these rows."""
        if name not in self._own:
            read = self._table.segments.read
            arrays = [read(entry, lambda segment: segment.own(name)) for entry in self._entries]
            self._own[name] = pa.concat_arrays(arrays or [pa.nulls(0, own_type(name))])
        return self._own[name] if rows is None else self._own[name].take(from_numpy(rows))

    @cached_property
    def steps(self) -> Any:
        """Of every row. System metrics have none, and count their rows instead."""
        return to_numpy(self.own("step")) if self.has_steps else np.arange(self.length)

    @cached_property
    def rows_by_run(self) -> dict[str, Rows]:
        pieces = defaultdict(list)
        for index, entry in enumerate(self._entries):
            rows = np.arange(0 if index else self._skipped, entry.rows)
            for run_id, places in self._shares(index, rows):
                pieces[run_id].append(rows[places] + self._starts[index])
        return {run_id: np.concatenate(rows) for run_id, rows in pieces.items()}

    @cached_property
    def ranks(self) -> Any:
        """Which attempt logged each row; 0 in runs that were not resumed."""
        ranks = np.zeros(self.length, np.int32)
        for index, entry in enumerate(self._entries):
            if not self._resumed.isdisjoint(entry.runs):
                ranked = partial(self._rank, index, ranks[self._starts[index] :])
                self._table.segments.read(entry, ranked)
        return ranks

    def _rank(self, index: int, ranks: Any, segment: Segment) -> None:
        for run_id, rows in self._shares(index, np.arange(segment.rows)):
            if run_id in self._resumed:
                ranks[rows] = attempts.ranks(self._table.db, self._runs[run_id], segment, rows)

    def _shown(self, run: StoredRun, curve: Column) -> Column:
        if run.id not in self._resumed:
            return curve
        rows = curve.positions()
        # Keys that are logged together have the same rows.
        if not np.array_equal(self._last_shown[0], rows):
            self._last_shown = rows, attempts.shown(run, self.steps[rows], self.ranks[rows])
        places = self._last_shown[1]
        return curve if places is None else picked(curve, places)

    def _by_run(self, index: int, column: Column) -> Iterator[tuple[str, Column]]:
        entry = self._entries[index]
        if index == 0 and self._skipped:
            column = picked(column, np.flatnonzero(column.positions() >= self._skipped))
        if len(entry.runs) == 1:
            yield entry.runs[0], column
            return
        for run_id, places in self._shares(index, column.positions()):
            yield run_id, narrowed(picked(column, places))

    def _shares(self, index: int, rows: Rows) -> Iterator[tuple[str, Rows]]:
        """Which of a segment's `rows` each run has, as places in `rows`."""
        entry = self._entries[index]
        if len(entry.runs) == 1:
            yield entry.runs[0], np.arange(len(rows))
            return
        if index not in self._codes:
            self._codes[index] = self._table.segments.read(entry, lambda s: s.codes("run_id"))
        codes = self._codes[index][rows]
        order = np.argsort(codes, kind="stable")
        bounds = codes[order].searchsorted(np.arange(len(entry.runs) + 1)).tolist()
        for run_id, start, stop in zip(entry.runs, bounds, bounds[1:], strict=False):
            if start < stop and run_id in self._runs:
                yield run_id, order[start:stop]

    def _in_own_type(self, key: str, curve: Column) -> Column:
        """Undoes a widening that only other runs, or hidden rows, called for."""
        curve = narrowed(curve)
        if curve.kind != kinds.FLOAT or not (numbers := to_numpy(curve.values))[-1].is_integer():
            return curve
        if not np.all((numbers == np.floor(numbers)) & (np.abs(numbers) <= kinds.MAX_EXACT_INT)):
            return curve
        row = self.length - 1 if curve.rows is None else int(curve.rows[-1])
        index = bisect(self._starts, row) - 1
        ids = self._table.segments.read(self._entries[index], lambda segment: segment.own("id"))
        row_id = ids[row - self._starts[index]].as_py()
        query = f"SELECT CAST(metrics AS BLOB) FROM {self._table.name} WHERE id = ?"
        (payload,) = self._table.db.execute(query, [row_id]).fetchone()
        is_int = type(dict(leaves(decode(payload))).get(key)) is int
        return Column(kinds.INT, curve.rows, curve.values.cast(pa.int64())) if is_int else curve


def picked(column: Column, places: Rows) -> Column:
    rows = places if column.rows is None else column.rows[places]
    return Column(column.kind, rows, column.values.take(from_numpy(places)))


def narrowed(column: Column) -> Column:
    if column.kind != kinds.JSON:
        return column
    values = kinds.to_stored(column.values, column.kind)
    kind = kinds.JSON if dict in map(type, values) else kinds.kind_of_all(values)
    return column if kind == kinds.JSON else Column(kind, column.rows, kinds.to_array(values, kind))


def numbers_in(column: Column) -> Column | None:
    """The part that is numbers: a stray text among them must not cost a curve its shape."""
    if column.kind in (kinds.INT, kinds.LONG, kinds.FLOAT):
        return column
    if column.kind != kinds.JSON:
        return None
    values = python_values(column)
    places = [i for i, v in enumerate(values) if type(v) is float or _fits_a_float(v)]
    if not places:
        return None
    numbers = from_numpy(np.array([values[place] for place in places], np.float64))
    return Column(kinds.FLOAT, column.positions()[places], numbers)


def _fits_a_float(value: Any) -> bool:
    return type(value) is int and value.bit_length() < 1024


def python_values(column: Column) -> list[Any]:
    if column.kind != kinds.JSON:
        return list(column.values.to_pylist())
    return [decode(text) for text in column.values.to_pylist()]


def _addressed(key: str, segment: Segment) -> Column | None:
    """Where a row has both a literal key and a nested value of that address, the literal one."""
    if len(columns := segment.columns_at(key)) < 2:
        return columns[0] if columns else None
    every = joined_column([(0, column) for column in columns], -1)
    return picked(every, np.unique(every.positions(), return_index=True)[1])
