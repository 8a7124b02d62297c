"""Curves as the tables that users get."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.kernel.errors import UsageError, not_found
from stepwell.reading import downsampling
from stepwell.reading.choice import Choice
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Column, Rows, joined_column
from stepwell.reading.columns.wide import column_names
from stepwell.reading.curves import Curves, numbers_in, picked, python_values
from stepwell.reading.polling import Steps
from stepwell.reading.source import Reading

ByKey = dict[str, dict[str, Column]]  # each key's curve in each run


def curves_under(
    reading: Reading, runs: Any, keys: Sequence[str] | None, system: bool
) -> tuple[Curves, ByKey]:
    """The curves of these keys, or of all. `a` also stands for every `a/...`."""
    chosen = reading.find_all(runs)
    curves = Curves(reading.metrics(system), chosen)
    wanted = filter(Choice(keys=keys).has_key, curves.keys)
    found = {key: by_run for key in wanted if (by_run := curves.of(key))}
    for key in keys or ():
        if not any(map(Choice(keys=[key]).has_key, found)):
            project = f"project {reading.location.project!r}"
            place = f"run {chosen[0].name!r}" if runs and len(chosen) == 1 else project
            raise not_found("metric", key, filter(curves.of, curves.keys), place)
    return curves, found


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
    places = {"step": curves.own("step", curve.rows)} if curves.has_steps else {}
    return pa.table({**places, "timestamp": curves.own("time", curve.rows), "value": curve.values})


def points(curves: Curves, by_key: ByKey, steps: Steps | None) -> dict[str, list[dict[str, Any]]]:
    """Of one run."""
    return {key: _points(curves, c, steps) for key, run in by_key.items() for c in run.values()}


def _points(curves: Curves, curve: Column, steps: Steps | None) -> list[dict[str, Any]]:
    curve = _between(curves, curve, steps)
    names = ["step", "timestamp"] if curves.has_steps else ["timestamp"]
    columns = [curves.own(name, curve.rows).to_pylist() for name in names]
    rows = zip(*columns, python_values(curve), strict=True)
    return [dict(zip([*names, "value"], row, strict=True)) for row in rows]


def _between(curves: Curves, curve: Column, steps: Steps | None) -> Column:
    if steps is None:
        return curve
    if not curves.has_steps:
        raise UsageError("System metrics have no steps.")
    first, last = steps
    found = curves.steps if curve.rows is None else curves.steps[curve.rows]
    inside = (found >= (-np.inf if first is None else first)) & (
        found <= (np.inf if last is None else last)
    )
    return picked(curve, np.flatnonzero(inside))


def history(curves: Curves, by_key: ByKey) -> pa.Table:
    found = {key: _of_all_runs(by_run.values()) for key, by_run in by_key.items()}
    columns = dict(sorted(found.items(), key=lambda item: item[1].positions().min()))
    filled = np.zeros(curves.length, np.bool_)
    for column in columns.values():
        filled[column.positions()] = True
    rows = np.flatnonzero(filled)
    rows = rows[np.argsort(curves.ranks[rows], kind="stable")]
    own = {"run_id": "run_id", "run_name": "run_name", "step": "step", "timestamp": "time"}
    if not curves.has_steps:
        del own["step"]
    arrays = [curves.own(source, rows) for source in own.values()]
    places = np.zeros(curves.length, np.int64)
    places[rows] = np.arange(len(rows))
    arrays += [_filled_in(column, places, len(rows)) for column in columns.values()]
    return pa.table(arrays, [*own, *column_names(columns, own).values()])


def _of_all_runs(curves: Iterable[Column]) -> Column:
    column = joined_column([(0, curve) for curve in curves], -1)
    return numbers_in(column) or column


def _filled_in(column: Column, places: Rows, length: int) -> pa.ChunkedArray:
    """The column with each row moved to its place, and nulls elsewhere."""
    moved = column._replace(rows=places[column.positions()])
    return picked(moved, np.argsort(moved.positions(), kind="stable")).scattered(length)


def spread(curves: Curves, by_key: ByKey, key: str) -> pa.Table:
    """Per step, over the runs that reached it. One value that is not finite spoils its step."""
    if key not in by_key:
        raise not_found("metric", key, by_key)
    steps, values = [np.zeros(0, np.int64)], [np.zeros(0)]
    for curve in filter(None, map(numbers_in, by_key[key].values())):
        # Where a run repeats a step, its last value counts.
        found, places = np.unique(curves.steps[curve.positions()][::-1], return_index=True)
        steps.append(found)
        values.append(to_numpy(curve.values)[::-1][places])
    every = np.concatenate(values)
    every[~np.isfinite(every)] = np.nan
    step, group, count = np.unique(np.concatenate(steps), return_inverse=True, return_counts=True)
    lowest, highest = np.full(len(step), np.inf), np.full(len(step), -np.inf)
    with np.errstate(all="ignore"):
        mean = np.bincount(group, every) / count
        std = np.sqrt(np.bincount(group, (every - mean[group]) ** 2) / (count - 1))
        np.minimum.at(lowest, group, every)
        np.maximum.at(highest, group, every)
    columns = {"step": step, "mean": mean, "std": std, "min": lowest, "max": highest, "runs": count}
    return pa.table({name: from_numpy(array) for name, array in columns.items()})
