"""Sets the rows of runs or steps side by side, where they have the same value in one column."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from stepwell.features.media.logged_tables import OWN_COLUMNS, LoggedTable
from stepwell.kernel.errors import UsageError, not_found
from stepwell.reading import cell_rules
from stepwell.reading.cell_rules import Flags
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Rows
from stepwell.reading.filters import Filter, Order

MAX_SIDES = 8
SHOWN_ROWS = 16  # of one value on one side

SortSide = int | Literal["change"]


class Side(NamedTuple):
    run_id: str
    step: int | Literal["first", "last"]  # or the first or last step that has each value


class Answers(NamedTuple):
    """The rows that one side has for one value. Those that match the filter come first."""

    rows: list[list[Any]]
    matched: int
    total: int


class AlignedValue(NamedTuple):
    value: Any
    sides: list[Answers]


class AlignedPage(NamedTuple):
    columns: list[str]
    sides: list[Side]
    values: list[AlignedValue]
    matched: int
    total: int


class Alignment:
    """Conditions on the run and the step choose rows. The others choose values, with all sides."""

    def __init__(self, table: LoggedTable, by: str, steps: Sequence[int], wanted: Filter) -> None:
        self._table, self._by = table, by
        self._sides = _sides(table, steps)
        own = [each for each in wanted.conditions if each.column in OWN_COLUMNS]
        kept = table.matching(Filter(own, []))
        if steps:
            kept &= np.isin(table.logs.steps, steps).repeat(table.counts)
        identities = table.identities(by, kept)
        rows = np.flatnonzero(kept & (identities != 0))
        numbered = from_numpy(identities[rows]).dictionary_encode()  # in order of first use
        self._count = len(numbered.dictionary)
        self._groups = np.zeros(table.length, np.int64)
        self._groups[rows] = to_numpy(numbered.indices)
        self._rows = self._rows_of_sides(rows)
        self._matches: Flags = table.matching(wanted, np.concatenate(self._rows))

    def page(self, order: Order | None, side: SortSide, part: slice) -> AlignedPage:
        """Without an order, the values that most sides have come first."""
        filled = sum((self._sizes(rows) > 0).astype(np.int8) for rows in self._rows)
        matched = np.flatnonzero(self._sizes(np.flatnonzero(self._matches)))
        groups = matched[np.argsort(-np.asarray(filled)[matched], kind="stable")]
        if order:
            groups = self._in_order(groups, order, side, part.stop)
        values = self._values(groups[part])
        total = int(np.count_nonzero(filled))
        return AlignedPage(self._table.columns, self._sides, values, len(matched), total)

    def _rows_of_sides(self, rows: Rows) -> list[Rows]:
        logs, owners = self._table.logs, self._table.owners[rows]
        numbers = {run.id: at for at, run in enumerate(self._table.runs)}
        found: list[Rows] = []
        for run_id, step in self._sides:
            is_own = (logs.runs == numbers[run_id])[owners]
            own, steps = rows[is_own], logs.steps[owners[is_own]]
            if step not in ("first", "last"):
                found.append(own[steps == step])
                continue
            groups, extremes = self._groups[own], np.zeros(self._count, np.int64)
            extremes[groups] = steps
            (np.minimum if step == "first" else np.maximum).at(extremes, groups, steps)
            found.append(own[steps == extremes[groups]])
        if self._sides[0].step == "first":  # a value at only one step is not compared with itself
            found[1] = found[1][~np.isin(found[1], found[0])]
        return found

    def _sizes(self, rows: Rows) -> Rows:
        return np.bincount(self._groups[rows], minlength=self._count)

    def _in_order(self, groups: Rows, order: Order, side: SortSide, count: int | None) -> Rows:
        """Sort by the mean of a side's numbers, or else by its first row. Then come the rest."""
        if side != "change" and side not in range(len(self._sides)):
            raise not_found("side", str(side), [*map(str, range(len(self._sides))), "change"])
        count = len(groups) if count is None else count
        if order.column == self._by:
            first = self._by_first_row(groups, np.concatenate(self._rows), order, count)
        elif side == "change":
            before, after = (self._means(self._rows[at], order.column) for at in (0, -1))
            with np.errstate(invalid="ignore"):
                first = _by_number(groups, after - before, order, count)
        elif np.isnan(means := self._means(self._rows[side], order.column)).all():
            first = self._by_first_row(groups, self._rows[side], order, count)
        else:
            first = _by_number(groups, means, order, count)
        return np.concatenate([first, groups[~np.isin(groups, first)]])

    def _means(self, rows: Rows, column: str) -> Any:
        numbers = np.empty(len(rows))
        for places, cells in self._table.parts(column, rows):
            numbers[places] = cell_rules.numbers(cells)
        rows, numbers = rows[counted := ~np.isnan(numbers)], numbers[counted]
        with np.errstate(invalid="ignore"):
            return np.bincount(self._groups[rows], numbers, self._count) / self._sizes(rows)

    def _by_first_row(self, groups: Rows, rows: Rows, order: Order, count: int) -> Rows:
        firsts = np.full(self._count, self._table.length)
        np.minimum.at(firsts, self._groups[rows], rows)
        firsts = firsts[groups]
        return self._groups[self._table.in_order(firsts[firsts < self._table.length], order, count)]

    def _values(self, groups: Rows) -> list[AlignedValue]:
        places = np.full(self._count, -1)
        places[groups] = np.arange(len(groups))
        cells: list[list[list[int]]] = [[[] for _ in self._sides] for _ in groups]
        for side, rows in enumerate(self._rows):
            rows = rows[places[self._groups[rows]] >= 0]
            rows = rows[np.argsort(~self._matches[rows], kind="stable")]
            for row, place in zip(rows.tolist(), places[self._groups[rows]].tolist(), strict=True):
                cells[place][side].append(row)
        shown = [row for sides in cells for rows in sides for row in rows[:SHOWN_ROWS]]
        read = dict(zip(shown, self._table.values(np.array(shown, np.int64)), strict=True))

        def answers(rows: list[int]) -> Answers:
            matched = int(self._matches[rows].sum())
            return Answers([read[row] for row in rows[:SHOWN_ROWS]], matched, len(rows))

        at = self._table.columns.index(self._by)
        return [
            AlignedValue(read[next(filter(None, sides))[0]][at], list(map(answers, sides)))
            for sides in cells
        ]


def _by_number(groups: Rows, numbers: Any, order: Order, count: int) -> Rows:
    groups = groups[~np.isnan(numbers[groups])]
    signed = -numbers[groups] if order.descending else numbers[groups]
    found: Rows = groups[cell_rules.lowest(signed, count, np.zeros(len(groups), np.int64))]
    return found


def _sides(table: LoggedTable, steps: Sequence[int]) -> list[Side]:
    if not all(isinstance(step, Integral) for step in steps):
        raise UsageError(f"steps is a list of whole numbers, not {steps!r:.60}.")
    runs = [table.runs[at].id for at in np.unique(table.logs.runs)]
    usual: list[Any] = ["last"] if len(runs) > 1 else ["first", "last"]
    sides = [Side(run, step) for run in runs for step in dict.fromkeys(steps) or usual]
    if len(sides) > MAX_SIDES:
        raise UsageError(
            f"At most {MAX_SIDES} runs and steps fit side by side, not {len(sides)}. Choose fewer."
        )
    return sides
