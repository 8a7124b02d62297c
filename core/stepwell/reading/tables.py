"""Curves as the tables that users get."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.kernel.errors import not_found
from stepwell.reading import alignment, downsampling
from stepwell.reading.columns.arrays import from_numpy, from_texts, to_numpy
from stepwell.reading.columns.block import Column, Rows, joined_column, picked
from stepwell.reading.columns.wide import column_names
from stepwell.reading.curves import ByRun, Curves, numbers_in, python_values
from stepwell.reading.polling import Steps
from stepwell.reading.source import Reading

ByKey = dict[str, ByRun]


def curves_under(
    reading: Reading,
    runs: Any,
    keys: Sequence[str] | None,
    system: bool,
    steps: Steps | None = None,
) -> tuple[Curves, ByKey]:
    """Read these keys, globs and expressions, or all logged keys. `a` also stands for `a/...`."""
    chosen = reading.find_all(runs)
    curves = reading.metrics(system).curves(chosen)
    if keys is None:
        return curves, dict(_filled(curves, curves.keys.addresses, steps))
    meant = {key: _meant_by(curves, key) for key in keys}
    found = dict(
        _filled(curves, list({name: None for names in meant.values() for name in names}), steps)
    )
    for key, names in meant.items():
        if found.keys().isdisjoint(names):
            project = f"project {reading.location.project!r}"
            place = f"run {chosen[0].name!r}" if runs and len(chosen) == 1 else project
            known = reading.metrics(system).keys(chosen)
            raise not_found("metric", key, known, place)
    order = curves.keys.places
    return curves, dict(sorted(found.items(), key=lambda item: order.get(item[0], len(order))))


def _meant_by(curves: Curves, key: str) -> list[str]:
    names = curves.expanded([key])
    return [*names, *curves.keys.under(key)] if names == [key] else names


def _filled(
    curves: Curves, keys: Sequence[str], steps: Steps | None
) -> Iterator[tuple[str, ByRun]]:
    return ((key, by_run) for key, by_run in curves.each(keys, steps) if by_run)


def series(curves: Curves, curve: Column, max_points: int | None, steps: Steps | None) -> pa.Table:
    numbers = numbers_in(curve)
    curve = _between(curves, numbers or curve, steps)
    if max_points is not None and len(curve.values) > max_points:
        curve = picked(
            curve,
            downsampling.outline(to_numpy(curve.values), max_points)
            if numbers
            else downsampling.evenly(len(curve.values), max_points),
        )
    places = {"step": from_numpy(curves.steps(curve))} if curves.has_steps else {}
    return pa.table({**places, "timestamp": curves.rows.times(curve.rows), "value": curve.values})


def points(curves: Curves, by_key: ByKey, steps: Steps | None) -> dict[str, list[dict[str, Any]]]:
    """List the values of one run."""
    return {key: _points(curves, c, steps) for key, run in by_key.items() for c in run.values()}


def _points(curves: Curves, curve: Column, steps: Steps | None) -> list[dict[str, Any]]:
    curve = _between(curves, curve, steps)
    columns = {"step": curves.steps(curve).tolist()} if curves.has_steps else {}
    columns["timestamp"] = curves.rows.timestamps(curve.rows).to_pylist()
    columns["value"] = python_values(curve)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _between(curves: Curves, curve: Column, steps: Steps | None) -> Column:
    if steps is None:
        return curve
    return picked(curve, np.flatnonzero(curves.within(curve.positions(), steps)))


def history(curves: Curves, by_key: ByKey) -> pa.Table:
    """Make a row for each `log()` call, run after run. A fork repeats those that it inherits."""
    by_run: dict[str, dict[str, Column]] = {run_id: {} for run_id in curves.runs}
    for key, found in by_key.items():
        for run_id, curve in found.items():
            by_run[run_id][key] = curve
    pieces: dict[str, list[Column]] = {key: [] for key in by_key}
    places, own_rows, length = np.zeros(curves.rows.length, np.int64), [], 0
    for run_id, columns in by_run.items():
        own_rows.append(rows := curves.in_order(run_id, _any_of(columns.values())))
        places[rows] = np.arange(length, length := length + len(rows))
        for key, curve in columns.items():
            pieces[key].append(curve._replace(rows=places[curve.positions()]))
    filled = {key: _of_all_runs(parts) for key, parts in pieces.items()}
    filled = dict(sorted(filled.items(), key=lambda item: item[1].positions()[0]))
    own = _own_columns(curves, own_rows)
    arrays = [*own.values(), *(column.scattered(length) for column in filled.values())]
    return pa.table(arrays, [*own, *column_names(filled, own).values()])


def _any_of(columns: Iterable[Column]) -> Rows:
    """List, ascending, the rows in which any of the curves has a value."""
    if not (each := [column.positions() for column in columns]):
        return np.zeros(0, np.int64)
    first = min(rows.min() for rows in each)
    filled = np.zeros(max(rows.max() for rows in each) + 1 - first, np.bool_)
    for rows in each:
        filled[rows - first] = True
    return np.flatnonzero(filled) + first  # type: ignore[no-any-return]


def _own_columns(curves: Curves, by_run: list[Rows]) -> dict[str, pa.Array]:
    rows = np.concatenate([np.zeros(0, np.int64), *by_run])
    owners = from_numpy(np.arange(len(by_run)).repeat([len(each) for each in by_run]))
    return {
        "run_id": from_texts(list(curves.runs)).take(owners),
        "run_name": from_texts([run.name for run in curves.runs.values()]).take(owners),
        **({"step": from_numpy(curves.rows.numbers("step", rows))} if curves.has_steps else {}),
        "timestamp": curves.rows.times(rows),
    }


def _of_all_runs(curves: Iterable[Column]) -> Column:
    column = joined_column([(0, curve) for curve in curves], -1)
    return numbers_in(column) or column


def spread(curves: Curves, by_key: ByKey, key: str) -> pa.Table:
    """Per step, over the runs that reached it. One value that is not finite spoils its step."""
    if key not in by_key:
        raise not_found("metric", key, by_key)
    members = []
    for curve in filter(None, map(numbers_in, by_key[key].values())):
        # Where a run repeats a step, its last value counts.
        found, places = np.unique(curves.steps(curve)[::-1], return_index=True)
        members.append((found, to_numpy(curve.values)[::-1][places]))
    columns = alignment.spread_of(members)
    return pa.table(list(map(from_numpy, columns)), ["step", *columns._fields[1:]])
