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
    starts = np.arange(0, len(values), size)
    places = [
        starts,
        np.minimum(starts + size, len(values)) - 1,
        _per_bucket(np.argmin, values if all_finite else np.where(finite, values, np.inf), size),
        _per_bucket(np.argmax, values if all_finite else np.where(finite, values, -np.inf), size),
    ]
    if not all_finite:
        places.append(_per_bucket(np.argmin, finite, size))
    ordered = np.sort(np.concatenate(places))
    return ordered[np.diff(ordered, prepend=-1) > 0]


def evenly(length: int, budget: int) -> Rows:
    """For values that are not numbers."""
    gaps = max((count := min(length, budget)) - 1, 1)
    return (2 * np.arange(count) * (length - 1) + gaps) // (2 * gaps)


def _per_bucket(choose: Any, values: Any, size: int) -> Any:
    whole = len(values) - len(values) % size
    places = choose(values[:whole].reshape(-1, size), axis=1) + np.arange(0, whole, size)
    return places if whole == len(values) else np.append(places, whole + choose(values[whole:]))
