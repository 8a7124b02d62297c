"""Data for charts: stretches of curves, thinned for drawing.

A stretch is chosen by place in the order logged. That serves a zoom on any axis, and a viewer that
holds n values and wants what came after them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stepwell.kernel.errors import UsageError
from stepwell.reading import alignment, downsampling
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
    resumes: list[int]  # the places at which a later attempt, or a fork, takes over
    branches: list[int]  # the place of the last value that each fork inherits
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
        for run_id, key, curve in _numeric_curves(curves, requests):
            if not axis.covers(run_id):
                continue
            resumes, branches = _joints(curves, run_id, curve)
            for index, part in requests[run_id][key]:
                values = to_numpy(curve.values)
                places, columns = _thinned(values, part, max_points, resumes + branches)
                columns |= axis.at(run_id, curve.positions()[places])
                yield index, Stretch(len(values), resumes, branches, columns)


def aligned(
    reading: Reading,
    groups: Sequence[Sequence[tuple[str, float]]],
    key: str,
    x: XAxis,
    max_points: int,
    system: bool,
    zoom: alignment.Window | None,
    log: bool,
) -> Iterator[tuple[int, Stretch]]:
    """Read the runs of each group at the same places, each with its index among all the runs.

    A group lists each run's id with the origin of its x.
    """
    check_max_points(max_points)
    first = 0
    for group in groups:
        wanted = [(run_id, key, 0, None) for run_id, _ in group]
        members = {
            index: alignment.Member.of(whole.columns["x"] - group[index][1], whole.columns["value"])
            for index, whole in stretches(reading, wanted, x, None, system)
        }
        if members := {index: member for index, member in members.items() if len(member.x)}:
            grid = alignment.grid_of(list(members.values()), max_points, zoom, log)
            for index, member in members.items():
                yield first + index, Stretch(len(member.x), [], [], alignment.sampled(member, grid))
        first += len(group)


def whole_curves(
    reading: Reading, keys: Mapping[str, Sequence[str]], system: bool
) -> Iterator[tuple[str, str, Stretch]]:
    """Yield a run's id, a key, and every `value` with its `step`, `time` and `row`.

    `keys` has those of each run. Values of one run have the same `row` if one call logged them.
    """
    wanted = {run_id: dict.fromkeys(own) for run_id, own in keys.items()}
    for curves in reading.metrics(system).batches(reading.by_ids(list(keys))):
        for run_id, key, curve in _numeric_curves(curves, wanted):
            rows, values = curve.positions(), to_numpy(curve.values)
            steps, times = curves.rows.numbers("step", rows), curves.clocks(rows) / 1e6
            columns = {"value": values, "step": steps, "time": times, "row": rows}
            yield run_id, key, Stretch(len(values), *_joints(curves, run_id, curve), columns)


def _numeric_curves(
    curves: Curves, wanted: Mapping[str, Mapping[str, object]]
) -> Iterator[tuple[str, str, Column]]:
    keys = list({key: None for run_id in curves.runs for key in wanted[run_id]})
    for key, by_run in curves.each(keys):
        for run_id, whole in by_run.items():
            if key in wanted[run_id] and (curve := numbers_in(whole)) is not None:
                yield run_id, key, curve


def _numeric(curves: Curves, key: str) -> dict[str, Column]:
    return {run: found for run, curve in curves.of(key).items() if (found := numbers_in(curve))}


def _joints(curves: Curves, run_id: str, curve: Column) -> tuple[list[int], list[int]]:
    """Find each later attempt's first place, and the place before each change of run."""
    run = curves.runs[run_id]
    if not curves.has_steps or (len(run.attempts) < 2 and run.fork_step is None):
        return [], []
    attempts = curves.attempts(curve)
    changes = np.append(0, np.flatnonzero(np.diff(attempts)) + 1)
    resumes = sorted(changes[np.unique(attempts[changes], return_index=True)[1]].tolist())[1:]
    return resumes, np.flatnonzero(np.diff(curves.rows.runs_of(curve.positions()))).tolist()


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
        places = held_places(self._curves.steps(curve), curve.positions(), steps, rows)
        return {"x": np.where(places < 0, np.nan, to_numpy(curve.values)[places]), "step": steps}


def held_places(axis_steps: Rows, axis_rows: Rows, steps: Rows, rows: Rows) -> Rows:
    """Find which value of a metric on the x axis goes with each point, or -1.

    An epoch or a token count is often logged by another call, and holds until the next.
    """
    held, in_row = _latest(axis_steps, steps), _latest(axis_rows, rows)
    return np.where((in_row >= 0) & (axis_rows[in_row] == rows), in_row, held)


def _latest(among: Rows, wanted: Rows) -> Rows:
    """Find the last place of the highest number that is at most each wanted one, or -1."""
    order = among.argsort(kind="stable")
    found = among[order].searchsorted(wanted, side="right") - 1
    return np.where(found < 0, -1, order[found])
