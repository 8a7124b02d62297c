"""Stretches of curves, thinned for drawing.

A stretch is chosen by place in the order logged. That serves a zoom on any axis, and a viewer that
holds n values and wants what came after them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stepwell.kernel.errors import UsageError
from stepwell.reading import downsampling
from stepwell.reading.columns.arrays import to_numpy
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.curves import Curves, numbers_in
from stepwell.reading.polling import check_max_points
from stepwell.reading.source import Reading

Wanted = tuple[str, str, int, int | None]  # a run's id, a key, and a slice of its values
XAxis = str | tuple[str]  # "step", "time" (Unix seconds), or a key in a tuple


class Stretch(NamedTuple):
    """`columns` has `x` and `value`; `step` unless that is x; and, if thinned, each point's `place`
    and the `mean` of the values since the point before."""

    total: int  # values in the whole curve
    resumes: list[int]  # the places at which a later attempt takes over
    columns: dict[str, Any]


def stretches(
    reading: Reading, wanted: Sequence[Wanted], x: XAxis, max_points: int | None, system: bool
) -> Iterator[tuple[int, Stretch]]:
    """Each with its index in `wanted`. Runs that lack the key, or the key of `x`, yield none."""
    check_max_points(max_points)
    if isinstance(x, str) and x not in ("step", "time"):
        raise UsageError(f"x is 'step', 'time' or a key in a tuple, not {x!r}.")
    run_ids = {run_id for run_id, *_ in wanted}
    runs = [run for run in reading.runs if run.id in run_ids]
    resumed = {run.id for run in runs if len(run.attempts) > 1 and not system}
    curves = Curves(reading.metrics(system), runs)
    axis = _Axis(curves, x)
    by_key = defaultdict(list)
    for index, (run_id, key, start, stop) in enumerate(wanted):
        by_key[key].append((index, run_id, slice(start, stop)))
    for key, requests in by_key.items():
        found = _numeric(curves, key)
        for index, run_id, part in requests:
            if (curve := found.get(run_id)) and axis.covers(run_id):
                resumes = _resumes(curves, curve) if run_id in resumed else []
                places, columns = _thinned(to_numpy(curve.values), part, max_points, resumes)
                columns |= axis.at(run_id, places if curve.rows is None else curve.rows[places])
                yield index, Stretch(len(curve.values), resumes, columns)


def _numeric(curves: Curves, key: str) -> dict[str, Column]:
    return {run: found for run, curve in curves.of(key).items() if (found := numbers_in(curve))}


def _resumes(curves: Curves, curve: Column) -> list[int]:
    return list((np.flatnonzero(np.diff(curves.ranks[curve.positions()])) + 1).tolist())


def _thinned(
    values: Any, part: slice, max_points: int | None, kept: list[int]
) -> tuple[Rows, dict[str, Any]]:
    start, stop, _ = part.indices(len(values))
    values = values[start:stop]
    if max_points is None or len(values) <= max_points:
        return np.arange(start, start + len(values)), {"value": values}
    places = downsampling.outline(values, max_points)
    if inside := [place - start for place in kept if start <= place < stop]:
        places = np.union1d(places, inside)
    starts, finite = np.concatenate([[0], places[:-1] + 1]), np.isfinite(values)
    if finite.all():
        counted, counts = values, places + 1 - starts
    else:
        counted, counts = np.where(finite, values, 0), np.add.reduceat(finite, starts, dtype=int)
    with np.errstate(all="ignore"):
        mean = np.add.reduceat(counted, starts, dtype=np.float64) / counts
    return places + start, {"value": values[places], "place": places + start, "mean": mean}


class _Axis:
    def __init__(self, curves: Curves, x: XAxis) -> None:
        self._curves = curves
        self._metric = None if isinstance(x, str) else _numeric(curves, x[0])
        self._times = to_numpy(curves.own("time")) if x == "time" else None

    def covers(self, run_id: str) -> bool:
        return self._metric is None or run_id in self._metric

    def at(self, run_id: str, rows: Rows) -> dict[str, Any]:
        steps = self._curves.steps[rows]
        if self._times is not None:
            return {"x": self._times[rows] / 1e6, "step": steps}
        if self._metric is None:
            return {"x": steps}
        # An epoch or a token count is often logged by another call, and holds until the next.
        curve = self._metric[run_id]
        own = self._curves.steps[curve.positions()]
        order = np.argsort(own, kind="stable")
        latest = own[order].searchsorted(steps, side="right") - 1
        x = np.where(latest < 0, np.nan, to_numpy(curve.values)[order[latest]])
        return {"x": x, "step": steps}
