"""Works out summaries from curves, a key at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stepwell.kernel.records.decoding import dump, spell_floats
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.cache.table import CachedTable
from stepwell.reading.columns.arrays import to_numpy
from stepwell.reading.columns.block import Column
from stepwell.reading.curves import Curves, numbers_in, python_values
from stepwell.reading.summaries import MetricStats, RunSummary

_BARS = "▁▂▃▄▅▆▇█×"
_TREND_WIDTH = 12


def summarise(table: CachedTable, runs: Sequence[StoredRun]) -> dict[str, RunSummary]:
    curves = Curves(table, runs)
    summaries = _summaries(curves)
    for run in filter(curves.is_resumed, runs):
        summaries[run.id] = summaries[run.id]._replace(contested=_contested(curves, run))
    return summaries


def extended(
    table: CachedTable, runs: Sequence[StoredRun], after: int, earlier: Mapping[str, RunSummary]
) -> dict[str, RunSummary]:
    """`earlier` covers the rows up to the id `after`. Only later ones are read, if they can be."""
    curves = Curves(table, runs, after)
    rewritten = [
        run
        for run in filter(curves.is_resumed, runs)
        if not _only_follows(curves, run, earlier[run.id].contested)
    ]
    more = _summaries(curves)
    joined = {run_id: _joined(earlier[run_id], summary) for run_id, summary in more.items()}
    return joined | summarise(table, rewritten)


def _contested(curves: Curves, run: StoredRun) -> int | None:
    rows = curves.rows_by_run[run.id]
    earlier = curves.steps[rows[curves.ranks[rows] < len(run.attempts)]]
    if (from_step := run.attempts[-1].from_step) is not None:
        earlier = earlier[earlier < from_step]
    return int(earlier.max()) if len(earlier) else None


def _only_follows(curves: Curves, run: StoredRun, contested: int | None) -> bool:
    """Whether the rows are the latest attempt's, and replace no value of an earlier one."""
    if (rows := curves.rows_by_run.get(run.id)) is None:
        return True
    is_latest = bool(np.all(curves.ranks[rows] == len(run.attempts)))
    return is_latest and (contested is None or curves.steps[rows].min() > contested)


def _summaries(curves: Curves) -> dict[str, RunSummary]:
    summaries = {
        run_id: RunSummary(len(rows), int(curves.steps[rows].max()), {})
        for run_id, rows in curves.rows_by_run.items()
    }
    found = [
        (0 if curve.rows is None else curve.rows.min(), run_id, key, _stats(curves, curve))
        for key in curves.keys
        for run_id, curve in curves.of(key).items()
    ]
    for _, run_id, key, stats in sorted(found, key=lambda each: each[0]):
        summaries[run_id].encoded[key] = _encoded(stats)
    return summaries


def _encoded(stats: MetricStats) -> str:
    return dump([spell_floats(stats.last), *stats[1:]])


def _joined(earlier: RunSummary, later: RunSummary) -> RunSummary:
    encoded = earlier.encoded | later.encoded
    for key in later.encoded:
        if (old := earlier.stats(key)) and (new := later.stats(key)):
            low = old if new.min is None or (old.min is not None and old.min <= new.min) else new
            high = old if new.max is None or (old.max is not None and old.max >= new.max) else new
            extremes = (low.min, low.min_step, high.max, high.max_step)
            count, faults = old.values + new.values, old.non_finite + new.non_finite
            encoded[key] = _encoded(MetricStats(new.last, new.last_step, count, *extremes, faults))
    last_step = max(step for step in (earlier.last_step, later.last_step) if step is not None)
    return RunSummary(earlier.rows + later.rows, last_step, encoded, earlier.contested)


def _stats(curves: Curves, curve: Column) -> MetricStats:
    def step(column: Column, place: Any) -> int:
        return int(curves.steps[place if column.rows is None else column.rows[place]])

    [last] = python_values(curve._replace(values=curve.values.slice(len(curve.values) - 1)))
    head = (last, step(curve, -1), len(curve.values))
    if (numbers := numbers_in(curve)) is None:
        return MetricStats(*head, None, None, None, None, 0)
    values = to_numpy(numbers.values)
    finite = np.isfinite(values)
    if (faults := len(values) - int(np.count_nonzero(finite))) == len(values):
        return MetricStats(*head, None, None, None, None, faults)
    low = (np.where(finite, values, np.inf) if faults else values).argmin()
    high = (np.where(finite, values, -np.inf) if faults else values).argmax()
    lowest, highest = values[low].item(), values[high].item()
    return MetricStats(*head, lowest, step(numbers, low), highest, step(numbers, high), faults)


def sparklines(table: CachedTable, runs: Sequence[StoredRun], key: str) -> dict[str, str]:
    curves = {run_id: numbers_in(curve) for run_id, curve in Curves(table, runs).of(key).items()}
    return {run_id: _trend(to_numpy(curve.values)) for run_id, curve in curves.items() if curve}


def _trend(values: Any) -> str:
    width = min(len(values), _TREND_WIDTH)
    bounds = np.arange(width + 1) * len(values) // width
    with np.errstate(all="ignore"):
        means = np.add.reduceat(values, bounds[:-1], dtype=np.float64) / np.diff(bounds)
        drawn = means[np.isfinite(means)] if np.isfinite(means).any() else np.zeros(1)
        levels = np.round(7 * ((means - drawn.min()) / (np.ptp(drawn) or 1)))
    return "".join(_BARS[int(level) if 0 <= level < 8 else -1] for level in levels.tolist())
