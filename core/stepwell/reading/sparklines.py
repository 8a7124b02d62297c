"""Draws curves as a few characters, for tables in a terminal."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.cache.notes import Note
from stepwell.reading.reader import Reader
from stepwell.reading.summaries import noted

_BARS = "▁▂▃▄▅▆▇█×"
_WIDTH = 12


def trends_of(reader: Reader, runs: Sequence[StoredRun], key: str) -> dict[str, str]:
    found = noted(reader, "trends", runs, key, partial(_drawn, reader, key))
    return {run.id: found.get(run.id, ("",))[0] or "" for run in runs}


def _drawn(reader: Reader, key: str, runs: Sequence[StoredRun]) -> dict[str, Note]:
    from stepwell.reading.columns.arrays import to_numpy
    from stepwell.reading.curves import numbers_in

    return {
        run_id: (_sparkline(to_numpy(numbers.values)), [])
        for curves in reader.batches(runs)
        for run_id, curve in curves.of(key).items()
        if (numbers := numbers_in(curve))
    }


def _sparkline(values: Any) -> str:
    import numpy as np

    width = min(len(values), _WIDTH)
    bounds = np.arange(width + 1) * len(values) // width
    with np.errstate(all="ignore"):
        means = np.add.reduceat(values, bounds[:-1], dtype=np.float64) / np.diff(bounds)
        drawn = means[np.isfinite(means)] if np.isfinite(means).any() else np.zeros(1)
        levels = np.round(7 * ((means - drawn.min()) / (np.ptp(drawn) or 1)))
    return "".join(_BARS[int(level) if 0 <= level < 8 else -1] for level in levels.tolist())
