"""Reads the tables that were logged under one key as one table, across steps and runs.

Only a few numbers for each row are held in memory. Cells are read a block at a time.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stepwell.features.media.recent_answers import RecentAnswers
from stepwell.features.media.table_cache import ROWS, TYPE, Block, Contents, TableCache
from stepwell.kernel.errors import not_found
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading import cell_rules
from stepwell.reading.cell_rules import Flags, Placed
from stepwell.reading.columns.arrays import from_numpy, from_texts
from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.cells import ranges
from stepwell.reading.columns.decoder import unreadable_row
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.filters import Condition, Filter, Order
from stepwell.reading.mixed_column import INT, TEXT, MixedColumn, unified
from stepwell.reading.source import Reading

OWN_COLUMNS = ("run_id", "run_name", "step")

_recent = RecentAnswers()


class TablePage(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]  # each cell as it was logged
    matched: int
    total: int


class Logs(NamedTuple):
    """The tables that runs show, run after run in the order logged. Each field is an array."""

    runs: Rows  # places in the list of runs
    steps: Rows
    ids: Rows


class LoggedTable:
    """A "row" is a place among the rows shown. A fork shows stored rows of its parent's again."""

    def __init__(self, reading: Reading, runs: Sequence[StoredRun], key: str) -> None:
        self.runs = runs
        self._cache = TableCache(reading, key)
        logs, entries = _logs(reading, runs, key), reading.metrics().table.entries
        wanted = np.unique(np.searchsorted([entry.last for entry in entries], logs.ids))
        entries = [entries[at] for at in wanted]
        files = self._cache.contents(entries)
        ids, counts = _joined(f.ids for f in files), _joined(f.counts for f in files)
        if len(damaged := np.intersect1d(logs.ids, _joined(f.damaged for f in files))):
            self.close()
            raise unreadable_row(int(damaged[0]))
        if not (is_table := np.isin(logs.ids, ids)).any():
            self.close()
            raise not_found("table", key, set(table_keys(reading, runs)) - {key})
        self.logs = Logs._make(field[is_table] for field in logs)
        places = ids.searchsorted(self.logs.ids)
        self.counts = counts[places]
        self.length = int(self.counts.sum())
        self.firsts = (counts.cumsum() - counts)[places]  # among the stored rows
        self._names = _labelled(_names(files, places))
        self.columns = [*OWN_COLUMNS, *self._names]
        self._blocks = [
            Block(entry, number, *block)
            for entry, file in zip(entries, files, strict=True)
            for number, block in enumerate(file.blocks)
        ]
        self._starts = np.cumsum([0, *(block.length for block in self._blocks)])

    def close(self) -> None:
        self._cache.close()

    @cached_property
    def owners(self) -> Rows:
        """Each row's place in `logs`."""
        return np.arange(len(self.counts)).repeat(self.counts)

    @cached_property
    def _stored(self) -> Rows:
        """Each row's place among the rows of all blocks."""
        return ranges(self.firsts, self.counts)

    def matching(self, wanted: Filter, among: Rows | None = None) -> Flags:
        found = np.zeros(self.length, np.bool_)
        found[slice(None) if among is None else among] = True
        for condition in sorted(wanted.conditions, key=lambda c: c.column not in OWN_COLUMNS):
            found &= self._meets(condition, found)
        for text in wanted.texts:
            found &= self._of_blocks(text, partial(self._has, text), np.bool_, found)
        return found

    def identities(self, column: str, wanted: Flags) -> Rows:
        """Give a number that equal cells share, and 0 for a missing one, in the wanted rows."""
        if column in OWN_COLUMNS:
            return cell_rules.identities(self._own(column))[self.owners]
        name = self._stored_name(column)

        def work_out(block: Block) -> Rows:
            return cell_rules.identities(self._cache.column(block, name))

        found: Rows = self._of_blocks(("identities", name), work_out, np.int64, wanted)
        return found

    def in_order(self, rows: Rows, order: Order | None, count: int | None) -> Rows:
        if order is None:
            return rows[:count]
        parts = self.parts(order.column, rows)
        return rows[cell_rules.in_order(parts, len(rows), order.descending, count)]

    def parts(self, column: str, rows: Rows) -> Iterator[Placed]:
        """Read a column's cells in these rows, a block at a time, with their places in `rows`."""
        if column in OWN_COLUMNS:
            return iter([(np.arange(len(rows)), self._own(column).take(self.owners[rows]))])
        name, stored = self._stored_name(column), self._stored[rows]
        order = stored.argsort(kind="stable")
        bounds = stored[order].searchsorted(self._starts)

        def read(at: int) -> Placed:
            places = order[bounds[at] : bounds[at + 1]]
            whole = self._cache.column(self._blocks[at], name)
            return places, whole.take(stored[places] - self._starts[at])

        return map(read, np.flatnonzero(np.diff(bounds)).tolist())

    def values(self, rows: Rows) -> list[list[Any]]:
        """Read whole rows, with each cell as it was logged."""
        found: list[list[Any]] = [[None] * len(self.columns) for _ in rows]
        for at, column in enumerate(self.columns):
            for places, cells in self.parts(column, rows):
                for place, value in zip(places.tolist(), cells.values(), strict=True):
                    found[place][at] = value
        return found

    def arrow(self, rows: Rows) -> pa.Table:
        return pa.table({column: self._arrow_column(column, rows) for column in self.columns})

    def block_around(self, column: str, stored: int) -> tuple[int, MixedColumn]:
        """Read a column in the block that has a stored row. Returns its first row too."""
        at = int(self._starts.searchsorted(stored, "right")) - 1
        return int(self._starts[at]), self._cache.column(self._blocks[at], self._names[column])

    def _arrow_column(self, column: str, rows: Rows) -> pa.ChunkedArray:
        if column in OWN_COLUMNS:
            lanes = set(self._own(column).lanes)
        else:
            lanes = {each for b in self._blocks for each in b.columns.get(self._names[column], ())}
        parts = list(self.parts(column, rows))
        found, places = unified([c for _, c in parts], lanes), _joined(p for p, _ in parts)
        del parts
        if (places[1:] > places[:-1]).all():
            return found
        order = np.empty_like(places)
        order[places] = np.arange(len(places))
        is_large = found.type == pa.string() and found.nbytes >= 1 << 31
        return (found.cast(pa.large_string()) if is_large else found).take(from_numpy(order))

    def _own(self, column: str) -> MixedColumn:
        """Give one of OWN_COLUMNS, with a cell for each of `logs`."""
        if column == "step":
            return MixedColumn(len(self.counts), {INT: from_numpy(self.logs.steps)})
        texts = from_texts([run.id if column == "run_id" else run.name for run in self.runs])
        return MixedColumn(len(self.counts), {TEXT: texts.take(from_numpy(self.logs.runs))})

    def _stored_name(self, column: str) -> str:
        if column not in self._names:
            raise not_found("column", column, self.columns)
        return self._names[column]

    def _meets(self, condition: Condition, wanted: Flags) -> Any:
        if condition.column in OWN_COLUMNS:
            return cell_rules.meets(self._own(condition.column), condition).repeat(self.counts)
        condition = condition._replace(column=self._stored_name(condition.column))

        def work_out(block: Block) -> Flags:
            return cell_rules.meets(self._cache.column(block, condition.column), condition)

        return self._of_blocks(condition, work_out, np.bool_, wanted)

    def _has(self, text: str, block: Block) -> Flags:
        found, searched = np.zeros(block.length, np.bool_), cell_rules.searched_lanes(text)
        for name in (name for name, lanes in block.columns.items() if searched & lanes.keys()):
            found |= cell_rules.contains(self._cache.column(block, name), text)
        return found

    def _of_blocks(
        self, question: Hashable, work_out: Callable[[Block], Any], dtype: Any, wanted: Flags
    ) -> Any:
        """Give an answer for each row. Blocks without a wanted row are not read."""
        is_wanted = np.zeros(self._starts[-1] + 1, np.bool_)
        is_wanted[self._stored[wanted]] = True
        needed = np.flatnonzero(np.logical_or.reduceat(is_wanted, self._starts)).tolist()
        found, folder = np.zeros(self._starts[-1], dtype), str(self._cache.folder)

        def fill(places: list[int]) -> None:
            for at in places:
                block = self._blocks[at]
                key = folder, block.entry.name, block.number, question
                answer = _recent.get(key, partial(work_out, block))
                found[self._starts[at] : self._starts[at + 1]] = answer

        list(map_ahead(fill, (needed[at : at + 16] for at in range(0, len(needed), 16))))
        return found[self._stored]


def table_keys(reading: Reading, runs: Sequence[StoredRun]) -> list[str]:
    """List the keys that may have tables."""
    return [key.removesuffix(ROWS) for key in reading.metrics().keys(runs) if key.endswith(ROWS)]


def _logs(reading: Reading, runs: Sequence[StoredRun], key: str) -> Logs:
    """List the rows in which the runs show a rich value of this key. No value is decoded."""
    numbers, parts = {run.id: at for at, run in enumerate(runs)}, {}
    for curves in reading.metrics().batches(runs):
        found = dict(curves.cells([key + TYPE, key + ROWS]))
        for run_id, cells in found[key + ROWS].items():
            if types := found[key + TYPE].get(run_id):
                rows = cells.rows[np.isin(cells.rows, types.rows)]
                own = (curves.rows.numbers(name, rows) for name in ("step", "id"))
                parts[numbers[run_id]] = np.full(len(rows), numbers[run_id]), *own
    return Logs._make(_joined(parts[run][at] for run in sorted(parts)) for at in range(3))


def _names(files: list[Contents], places: Rows) -> list[str]:
    """List the columns of some of the files' tables, in order of first use."""
    every = [names for file in files for names in file.names]
    starts = np.cumsum([0, *(len(file.names) for file in files)])
    layouts = _joined(np.add(f.layouts, start) for f, start in zip(files, starts, strict=False))
    used = dict.fromkeys(layouts[places].tolist())
    return list({name: None for layout in used for name in every[layout]})


def _labelled(names: list[str]) -> dict[str, str]:
    """Give each column by its label. One that is named like an own column gets `table/`."""
    found, taken = {}, {*OWN_COLUMNS, *names}
    for name in names:
        label = name
        while name in OWN_COLUMNS and label in taken:
            label = f"table/{label}"
        found[label] = name
    return found


def _joined(parts: Any) -> Rows:
    return np.concatenate([np.zeros(0, np.int64), *(np.asarray(p, np.int64) for p in parts)])
