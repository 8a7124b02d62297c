"""Smooths a curve for a figure, by the rule that the dashboard's slider applies in the browser."""

import math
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
    averages, average, mass = [], 0.0, 0.0
    for mean, kept in zip(columns["mean"].tolist(), keeps.tolist(), strict=True):
        if math.isfinite(mean):
            mass = mass * kept + 1 - kept
            average += (mean - average) * (1 - kept) / mass
        averages.append(average)
    return np.where(np.isfinite(columns["value"]), averages, columns["value"])
