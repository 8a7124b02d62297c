"""Data for charts: stretches of curves, thinned for drawing.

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
    requests: dict[str, dict[str, list[tuple[int, slice]]]] = defaultdict(lambda: defaultdict(list))
    for index, (run_id, key, start, stop) in enumerate(wanted):
        requests[run_id][key].append((index, slice(start, stop)))
    for curves in reading.metrics(system).batches(reading.by_ids(list(requests))):
        axis = _Axis(curves, x)
        keys = list({key: None for run_id in curves.runs for key in requests[run_id]})
        for key, by_run in curves.each(keys):
            for run_id, whole in by_run.items():
                if key not in requests[run_id] or not axis.covers(run_id):
                    continue
                if (curve := numbers_in(whole)) is None:
                    continue
                resumes = _resumes(curves, run_id, curve)
                for index, part in requests[run_id][key]:
                    places, columns = _thinned(to_numpy(curve.values), part, max_points, resumes)
                    columns |= axis.at(run_id, curve.positions()[places])
                    yield index, Stretch(len(curve.values), resumes, columns)


def _numeric(curves: Curves, key: str) -> dict[str, Column]:
    return {run: found for run, curve in curves.of(key).items() if (found := numbers_in(curve))}


def _resumes(curves: Curves, run_id: str, curve: Column) -> list[int]:
    """Find each later attempt's first place. A fork's own values count as a later attempt's."""
    run = curves.runs[run_id]
    if not curves.has_steps or (len(run.attempts) < 2 and run.fork_step is None):
        return []
    attempts = curves.attempts(curve)
    changes = np.append(0, np.flatnonzero(np.diff(attempts)) + 1)
    return sorted(changes[np.unique(attempts[changes], return_index=True)[1]].tolist())[1:]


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
        self._is_time = x == "time"

    def covers(self, run_id: str) -> bool:
        return self._metric is None or run_id in self._metric

    def at(self, run_id: str, rows: Rows) -> dict[str, Any]:
        steps = self._curves.rows.numbers("step", rows)
        if self._is_time:
            return {"x": self._curves.clocks(rows) / 1e6, "step": steps}
        if self._metric is None:
            return {"x": steps}
        curve = self._metric[run_id]
        # An epoch or a token count is often logged by another call, and holds until the next.
        held, in_row = _latest(self._curves.steps(curve), steps), _latest(curve.positions(), rows)
        places = np.where((in_row >= 0) & (curve.positions()[in_row] == rows), in_row, held)
        return {"x": np.where(places < 0, np.nan, to_numpy(curve.values)[places]), "step": steps}


def _latest(among: Rows, wanted: Rows) -> Rows:
    """Find the last place of the highest number that is at most each wanted one, or -1."""
    order = among.argsort(kind="stable")
    found = among[order].searchsorted(wanted, side="right") - 1
    return np.where(found < 0, -1, order[found])
