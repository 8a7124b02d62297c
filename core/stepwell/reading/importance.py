"""Finds the settings that go with a metric. docs/comparing.md states the method."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwell.reading.divergence import is_non_finite
from stepwell.reading.ranking import Measure, leaderboard
from stepwell.reading.settings import as_number, comparable, side_by_side
from stepwell.reading.views import RunView

_LEVEL = 0.05
_SHUFFLES = 999
_MOST_RANGES = 8
_RUNS_PER_RANGE = 5
_VALUES_AT_ONCE = 1 << 21

Codes = NDArray[np.intp]


class Effect(NamedTuple):
    setting: str
    share: float  # of the variation in the runs' ranks, from 0 to 1
    p_value: float  # corrected for looking at all the settings
    matters: bool
    best: list[Any] | None  # the best value, or the ends of the best range; only if it matters


def effects_on(runs: Sequence[RunView], measure: Measure) -> list[Effect]:
    """Judge each setting that varies, the clearest first. A diverged run counts as the worst."""
    board = [each for each in leaderboard(runs, measure, ()) if each.value is not None]
    values = np.array([each.value for each in board], float)
    costs = np.nan_to_num(-values if measure.direction.goal == "max" else values, nan=np.inf)
    found = effects(side_by_side([each.runs[0].settings for each in board]), costs)
    return found if measure.direction.goal else [each._replace(best=None) for each in found]


def effects(settings: dict[str, list[Any]], costs: NDArray[Any]) -> list[Effect]:
    count, ranks = len(costs), _ranks(costs) - (len(costs) - 1) / 2
    bins = {key: codes for key, values in settings.items() if (codes := _bins(values)) is not None}
    if not (bins and ranks.any()):
        return []
    ranks /= np.sqrt(ranks @ ranks / (count - 1))
    sizes = [np.bincount(codes) for codes in bins.values()]
    starts = np.cumsum([0, *map(len, sizes)])
    freedom = np.diff(starts) - 1
    members = np.zeros((count, starts[-1]), np.float32)
    for start, codes, size in zip(starts, bins.values(), sizes, strict=False):
        members[np.arange(count), start + codes] = size[codes] ** -0.5

    def excess(orders: NDArray[Any]) -> NDArray[Any]:
        """Kruskal and Wallis's H for each setting, less what chance gives, in its deviations."""
        statistic = np.add.reduceat((orders.astype(np.float32) @ members) ** 2, starts[:-1], axis=1)
        return np.asarray((statistic - freedom) / np.sqrt(2 * freedom))

    [seen], draw, batch = (
        excess(ranks[None]),
        np.random.default_rng(0),
        _VALUES_AT_ONCE // count + 1,
    )
    by_chance = np.concatenate(
        [
            excess(draw.permuted(np.tile(ranks, (min(batch, left), 1)), axis=1)).max(axis=1)
            for left in range(_SHUFFLES, 0, -batch)
        ]
    )
    p_values = (1 + (by_chance[:, None] >= seen - 1e-3).sum(axis=0)) / (1 + _SHUFFLES)
    shares = np.clip(seen * np.sqrt(2 * freedom) / (count - 1 - freedom), 0, 1)
    found = [
        Effect(
            key,
            round(share, 4),
            p,
            p <= _LEVEL,
            _best(settings[key], codes, ranks) if p <= _LEVEL else None,
        )
        for (key, codes), share, p in zip(
            bins.items(), shares.tolist(), p_values.tolist(), strict=True
        )
    ]
    return sorted(found, key=lambda each: (each.p_value, -each.share))


def _ranks(values: NDArray[Any]) -> NDArray[np.float64]:
    """From 0. Equal values share the mean of their ranks."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts + 1) / 2)[codes])


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and not is_non_finite(value)


def _bins(values: list[Any]) -> Codes | None:
    """Number the runs' values, or ranges of them. None for a constant, or for such as a path."""
    values, known = list(map(comparable, values)), dict[Any, int]()
    is_number = list(map(_is_number, values))
    numbers = list(compress(values, is_number))
    ranges = min(max(len(numbers) // _RUNS_PER_RANGE, 2), _MOST_RANGES)
    if len(set(numbers)) > min(_MOST_RANGES, len(numbers) // 2):
        places = (_ranks(np.array(numbers, float)) + 0.5) * ranges // len(numbers)
        for place, number in zip(np.flatnonzero(is_number).tolist(), places.tolist(), strict=True):
            values[place] = number
    codes = np.array([known.setdefault(value, len(known)) for value in values], np.intp)
    return codes if 2 <= len(known) <= min(len(values) // 2, 64) else None


def _best(values: list[Any], codes: Codes, ranks: NDArray[Any]) -> list[Any]:
    winner = (np.bincount(codes, ranks) / np.bincount(codes)).argmin()
    chosen = [as_number(values[place]) for place in np.flatnonzero(codes == winner).tolist()]
    return sorted({min(chosen), max(chosen)}) if _is_number(chosen[0]) else chosen[:1]
