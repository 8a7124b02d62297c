"""What runs' curves show: each key's values, with those inherited and without those replaced."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import decode
from stepwell.kernel.records.model import microseconds
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading import deriving
from stepwell.reading.columns import cells, kinds
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.columns.cells import Cells
from stepwell.reading.forks import Layer, apart
from stepwell.reading.globs import expand, is_glob
from stepwell.reading.key_lists import KeyList
from stepwell.reading.polling import Steps
from stepwell.reading.row_set import RowSet
from stepwell.reading.timeline import Timeline

if TYPE_CHECKING:
    from stepwell.reading.reader import Reader

ByRun = dict[str, Column]  # a key's curve in each run that has one, by the run's id
_Source = tuple[str, tuple[str, ...]]  # a run's id, and the attempts that are left out


class Curves:
    """The curves of some runs.

    A curve is a `Column` whose rows are those of `rows`, in the order logged, so not always
    ascending.
    """

    def __init__(self, reader: "Reader", runs: Sequence[StoredRun]) -> None:
        self.runs = {run.id: run for run in runs}
        self.has_steps = reader.has_steps
        self._reader = reader
        self._forks = {r.id: line for r in runs if len(line := reader.layers(r)) > 1}
        self._lines = {
            i: [(_source(e), e.last_step) for e in line] for i, line in self._forks.items()
        }
        self._inherited = set(chain.from_iterable(self._lines.values()))
        inherited = (layer for layers in self._forks.values() for layer in layers)
        layers = {
            _source(each): each._replace(last_step=None) for each in (*map(Layer, runs), *inherited)
        }
        self.rows = RowSet(reader.table, {run_id: None for run_id, _ in layers})
        self._timelines = [
            (Timeline(self.rows, group), list(map(_source, group)))
            for group in apart(layers.values())
        ]

    @cached_property
    def keys(self) -> KeyList:
        """The logged keys. Some may be other runs' keys."""
        return self.rows.keys()

    def of(self, key: str) -> ByRun:
        """Read one key, derived metric or expression."""
        return next(self.each([key]))[1]

    def each(self, keys: Sequence[str], steps: Steps | None = None) -> Iterator[tuple[str, ByRun]]:
        """Read many of them together. A run that has logged the name itself shows that.

        Outside `steps`, values that are costly to read may be left out.
        """
        for key, found in self._logged(keys, steps):
            is_missing = len(found) < len(self.runs) and self._reader.may_derive(key)
            yield key, found | self.derived(key) if is_missing else found

    def expanded(self, keys: Sequence[str]) -> list[str]:
        """Replace each glob by the logged keys and derived metrics that it matches."""
        if not any(map(is_glob, keys)):
            return list(keys)
        return expand(keys, dict.fromkeys([*self.keys, *self._reader.definitions.derived]))

    def steps(self, curve: Column) -> Rows:
        return self.rows.numbers("step", curve.rows)

    def clocks(self, rows: Rows) -> Rows:
        """Read the run's clock in these rows. The first timeline has every run."""
        return self._timelines[0][0].clocks(rows)

    def attempts(self, curve: Column) -> Any:
        """Return numbers that differ where a curve's attempts do."""
        return self._timelines[0][0].attempts[curve.positions()]

    def in_order(self, run_id: str, rows: Rows) -> Rows:
        """Sort some of the rows that a run shows into the order logged."""
        positions = self._timelines[0][0].positions
        rows = rows if positions is None else rows[positions[rows].argsort(kind="stable")]
        if run_id not in self._forks:
            return rows
        depths = np.zeros(len(self.rows.run_codes), np.int64)
        codes = [self.rows.run_codes[layer.run.id] for layer in self._forks[run_id]]
        depths[codes] = np.arange(len(codes))
        return rows[depths[self.rows.runs_of(rows)].argsort(kind="stable")]

    def cells(self, keys: Sequence[str]) -> Iterator[tuple[str, dict[str, Cells]]]:
        """Yield each logged key's values in each run, before they are given a type."""
        for start, stored in self.rows.batches(keys):
            by_key: list[dict[_Source, Cells]] = [{} for _ in stored.counts]
            for timeline, sources in self._timelines:
                (counts, rows, values, tags), codes, layers = shown = timeline.shown(stored)
                bounds = shown.cells.bounds.tolist()
                for at, (code, layer) in enumerate(
                    zip(codes.tolist(), layers.tolist(), strict=True)
                ):
                    part = slice(bounds[at], bounds[at + 1])
                    own = Cells(counts[at : at + 1], rows[part], values[part], tags[part])
                    by_key[code][sources[layer]] = own
            for key, found in zip(keys[start : start + len(by_key)], by_key, strict=True):
                yield key, self._by_run(found)

    def _by_run(self, found: dict[_Source, Cells]) -> dict[str, Cells]:
        by_run = {i: own for (i, left_out), own in found.items() if not left_out and i in self.runs}
        inherited = {
            (source, step): self._up_to(found[source], step)
            for source, step in self._inherited
            if source in found
        }
        for run_id, line in self._lines.items():
            parts = list(filter(None, map(inherited.get, line)))
            if count := sum(len(part.rows) for part in parts):
                _, *arrays = zip(*parts, strict=True)
                by_run[run_id] = Cells(np.array([count]), *map(np.concatenate, arrays))
        return by_run

    def _up_to(self, own: Cells, step: int | None) -> Cells:
        return own if step is None else own.where(self.rows.numbers("step")[own.rows] <= step)

    def _logged(
        self, keys: Sequence[str], steps: Steps | None = None
    ) -> Iterator[tuple[str, ByRun]]:
        def wanted(own: Cells) -> Cells:
            is_costly = steps is not None and own.tags.min() == cells.OTHER
            return own.where(self.within(own.rows, steps)) if steps and is_costly else own

        for key, found in self.cells(keys):
            yield key, {i: typed_curve(self.rows, key, wanted(own)) for i, own in found.items()}

    def within(self, rows: Rows, steps: Steps) -> Any:
        """Flag the rows from the first of `steps` to the last."""
        if not self.has_steps:
            raise UsageError("System metrics have no steps.")
        (first, last), found = steps, self.rows.numbers("step", rows)
        return (found >= (-np.inf if first is None else first)) & (
            found <= (np.inf if last is None else last)
        )

    def derived(self, key: str) -> ByRun:
        """Work out a derived metric or an expression, in the runs that have not logged it."""
        inputs, found = _Inputs(self), {}
        for run in self.runs.values():
            inputs.run_id = run.id
            if (formula := self._reader.definitions.formula(key, inputs)) is None:
                continue
            curves = {k: self._points(run, c) for k in formula.keys if (c := inputs.numbers(k))}
            if len((points := deriving.derive(formula, curves)).values):
                found[run.id] = Column(kinds.FLOAT, points.rows, from_numpy(points.values))
        return found

    def numbers(self, run_id: str, keys: Sequence[str]) -> Iterator[tuple[str, Rows, Any]]:
        """Yield each key that has numbers, with their steps and the numbers as doubles."""
        for key, found in self.cells(keys):
            if (own := found.get(run_id)) is None:
                if self._reader.may_derive(key) and (curve := self.derived(key).get(run_id)):
                    yield key, self.steps(curve), to_numpy(curve.values)
            elif len((own := own.where(own.tags != cells.OTHER)).rows):
                yield key, self.rows.numbers("step", own.rows), own.values

    def hidden(self, layer: Layer | None = None) -> tuple[list[int], list[tuple[int, str]]]:
        """List the ids of rows that are hidden whole, and the id and key of replaced values.

        With a `layer` that one of the runs inherits, as that run sees it.
        """
        whole = layer and layer._replace(last_step=None)
        timeline = Timeline(self.rows, [whole]) if whole else self._timelines[0][0]
        ids, keys = self.rows.numbers("id"), self.keys.addresses
        values: list[tuple[int, str]] = []
        for start, stored in self.rows.batches(keys) if timeline.may_replace else ():
            codes, rows = timeline.replaced(stored)
            values += zip(
                ids[rows].tolist(), (keys[start + c] for c in codes.tolist()), strict=True
            )
        return ids[timeline.hidden_rows()].tolist(), values

    def _points(self, run: StoredRun, curve: Column) -> deriving.Points:
        rows, began = curve.positions(), microseconds(self._reader.began(run))
        seconds = (self.clocks(rows) - began) / 1e6
        return deriving.Points(rows, self.steps(curve), seconds, to_numpy(curve.values))


class _Inputs:
    """The logged keys of one run at a time, read once for all runs when first asked for."""

    def __init__(self, curves: Curves) -> None:
        self.run_id = ""
        self._curves = curves
        self._read: dict[object, ByRun] = {}

    def __contains__(self, key: object) -> bool:
        if key not in self._read:
            self._read[key] = next(self._curves._logged([str(key)]))[1]
        return self.run_id in self._read[key]

    def numbers(self, key: str) -> Column | None:
        return numbers_in(self._read[key][self.run_id]) if key in self else None


def _source(layer: Layer) -> _Source:
    return layer.run.id, layer.left_out


def typed_curve(rows: RowSet, key: str, own: Cells) -> Column:
    """Give one curve's values the narrowest type that holds them all."""
    others = []
    if own.tags.max(initial=0) >= cells.LONG:
        others = [_narrowed(rows.other_values(key, own.rows[own.tags >= cells.LONG]))]
    return cells.typed(own.values, own.tags, others)._replace(rows=own.rows)


def _narrowed(column: Column) -> Column:
    """Undo a widening that only other runs, or hidden rows, called for."""
    if column.kind != kinds.JSON:
        return column
    values = kinds.to_stored(column.values, column.kind)
    kind = kinds.JSON if dict in map(type, values) else kinds.kind_of_all(values)
    return column if kind == kinds.JSON else Column(kind, column.rows, kinds.to_array(values, kind))


def numbers_in(column: Column) -> Column | None:
    """Keep the part that is numbers: a stray text among them must not cost a curve its shape."""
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
