"""Works out summaries from curves, a key at a time."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from stepwell.reading.cache.segment import to_numpy
from stepwell.reading.cache.table import CachedTable
from stepwell.reading.columns.block import Column
from stepwell.reading.curves import Curves, numbers_in, python_values
from stepwell.reading.runs import StoredRun
from stepwell.reading.summaries import MetricStats, RunSummary
from stepwell.records.decoding import spell_floats

_BARS = "▁▂▃▄▅▆▇█×"
_TREND_WIDTH = 12


def summarise(table: CachedTable, runs: Sequence[StoredRun]) -> dict[str, RunSummary]:
    curves = Curves(table, runs)
    summaries: dict[str, RunSummary] = {}
    for run_id, rows in curves.rows_by_run():
        last = int(curves.steps[rows].max())
        count, earlier, _ = summaries.get(run_id, (0, None, None))
        last = last if earlier is None else max(earlier, last)
        summaries[run_id] = RunSummary(count + len(rows), last, {})
    found = [
        (0 if curve.rows is None else curve.rows.min(), run_id, key, _stats(curves, curve))
        for key in curves.keys
        for run_id, curve in curves.of(key).items()
    ]
    for _, run_id, key, stats in sorted(found, key=lambda each: each[0]):
        summaries[run_id].encoded[key] = json.dumps(spell_floats(list(stats)), ensure_ascii=False)
    return summaries


def _stats(curves: Curves, curve: Column) -> MetricStats:
    def step(column: Column, place: Any) -> int:
        return int(curves.steps[place if column.rows is None else column.rows[place]])

    [last] = python_values(curve._replace(values=curve.values[-1:]))
    stats = MetricStats(last, step(curve, -1), len(curve.values), None, None, None, None, 0, "")
    if (numbers := numbers_in(curve)) is None:
        return stats
    values = to_numpy(numbers.values)
    finite = np.isfinite(values)
    faults = len(values) - int(np.count_nonzero(finite))
    stats = stats._replace(non_finite=faults, trend=_trend(values))
    if faults == len(values):
        return stats
    low = (np.where(finite, values, np.inf) if faults else values).argmin()
    high = (np.where(finite, values, -np.inf) if faults else values).argmax()
    return stats._replace(
        min=values[low].item(),
        min_step=step(numbers, low),
        max=values[high].item(),
        max_step=step(numbers, high),
    )


def _trend(values: Any) -> str:
    width = min(len(values), _TREND_WIDTH)
    bounds = np.arange(width + 1) * len(values) // width
    with np.errstate(all="ignore"):
        means = np.add.reduceat(values, bounds[:-1], dtype=np.float64) / np.diff(bounds)
        drawn = means[np.isfinite(means)] if np.isfinite(means).any() else np.zeros(1)
        levels = np.round(7 * ((means - drawn.min()) / (np.ptp(drawn) or 1)))
    return "".join(_BARS[int(level) if 0 <= level < 8 else -1] for level in levels.tolist())
