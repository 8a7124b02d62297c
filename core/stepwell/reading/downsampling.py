"""Chooses the points of a long series that draw the same picture as all of them."""

from typing import Any

import numpy as np

from stepwell.reading.columns.block import Rows


def outline(values: Any, budget: int) -> Rows:
    """The places of each bucket's first, last, lowest, highest and first non-finite value."""
    if len(values) <= budget:
        return np.arange(len(values))
    finite = np.isfinite(values)
    all_finite = bool(finite.all())
    size = -(-len(values) // (budget // (4 if all_finite else 5)))
    kept = np.zeros(len(values), np.bool_)
    kept[::size] = kept[size - 1 :: size] = kept[-1] = True
    ranks = [values] if all_finite else [np.where(finite, values, np.inf), finite]
    for rank in ranks:
        kept[_per_bucket(np.ndarray.argmin, rank, size)] = True
    highs = values if all_finite else np.where(finite, values, -np.inf)
    kept[_per_bucket(np.ndarray.argmax, highs, size)] = True
    return kept.nonzero()[0]


def evenly(length: int, budget: int) -> Rows:
    """For values that are not numbers."""
    gaps = max((count := min(length, budget)) - 1, 1)
    return (2 * np.arange(count) * (length - 1) + gaps) // (2 * gaps)


def _per_bucket(choose: Any, values: Any, size: int) -> Any:
    whole = len(values) - len(values) % size
    places = np.arange(0, len(values), size)
    places[: whole // size] += choose(values[:whole].reshape(-1, size), 1)
    if whole < len(values):
        places[-1] += choose(values[whole:])
    return places
