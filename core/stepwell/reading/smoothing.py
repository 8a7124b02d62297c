"""Smooths a curve for a figure, as the dashboard's slider does in `smoothing.ts`.

Both pass the cases in `web/tests/cases.json`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

_MOST_STEPS = 1000


def smoothed(columns: Mapping[str, Any], total: int, steps: float, weight: float) -> Any:
    """Take an exponential moving average without the bias of its start.

    `columns` are those of a thinned curve of `total` values over `steps` steps. The weight is that
    of one step, or in a longer curve of a thousandth of it.
    """
    per_value = weight ** (min(max(steps, total), _MOST_STEPS) / total)
    keeps = per_value ** np.diff(columns["place"], prepend=columns["place"][0] - 1)
    counts = np.isfinite(columns["mean"])
    keeps[~counts] = 1
    sums = np.stack([np.where(counts, columns["mean"], 0), counts]) * (1 - keeps)
    # Each pass doubles how far back a sum reaches, so no Python loop runs over the values.
    for reach in (1 << power for power in range((len(keeps) - 1).bit_length())):
        sums[:, reach:] += sums[:, :-reach] * keeps[reach:]
        keeps[reach:] = keeps[reach:] * keeps[:-reach]
    values = np.array(columns["value"], float)
    return np.divide(sums[0], sums[1], out=values, where=np.isfinite(values) & (sums[1] > 0))
