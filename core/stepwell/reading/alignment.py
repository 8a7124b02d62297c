"""Reads several curves at the same few places, so that a chart can show their mean and spread.

An export's page does the same, in `alignment.ts`. Both pass the cases in `web/tests/cases.json`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stepwell.reading import downsampling

Window = tuple[float, float]


class Member(NamedTuple):
    """A curve with ascending x, and one value at each."""

    x: Any
    values: Any

    @classmethod
    def of(cls, x: Any, values: Any) -> "Member":
        """Where a run repeats an x, its last value counts."""
        x, values = np.asarray(x, np.float64), np.asarray(values, np.float64)
        if not (np.isfinite(x).all() and (np.diff(x) > 0).all()):
            finite = np.isfinite(x)
            x, places = np.unique(x[finite][::-1], return_index=True)
            values = values[finite][::-1][places]
        return cls(x, values)

    def within(self, low: float, high: float) -> "Member":
        """Keep the points in a range, and the one at either side of it."""
        part = slice(max(self.x.searchsorted(low) - 1, 0), self.x.searchsorted(high, "right") + 1)
        return Member(self.x[part], self.values[part])


def grid_of(members: Sequence[Member], budget: int, zoom: Window | None, log: bool) -> Any:
    """Choose about `budget` of the logged x, and as many again inside a zoom."""
    grid = _grid(members, budget, None, log)
    if zoom is None:
        return grid
    return np.union1d(grid, _grid([each.within(*zoom) for each in members], budget, zoom, log))


def _grid(members: Sequence[Member], budget: int, window: Window | None, log: bool) -> Any:
    """Take every x, or in each cell of the axis those of the first, lowest, highest and first
    non-finite value of all."""
    if all(len(each.x) <= budget for each in members):
        every = np.unique(np.concatenate([each.x for each in members]))
        if len(every) <= budget:
            return every
    edges = _edges(members, budget // 4, window, log)
    chosen = [(each, _candidates(each, edges, 4 * budget)) for each in members if len(each.x)]
    x = np.concatenate([each.x[places] for each, places in chosen])
    values = np.concatenate([each.values[places] for each, places in chosen])
    cells, finite = edges.searchsorted(x, "right"), np.isfinite(values)
    picked = [[x.max()]]
    for rank in (x, np.where(finite, values, np.inf), np.where(finite, -values, np.inf), finite):
        order = np.lexsort((x, rank, cells))
        picked.append(x[order[np.diff(cells[order], prepend=-1) > 0]])
    return np.unique(np.concatenate(picked))


def _edges(members: Sequence[Member], cells: int, window: Window | None, log: bool) -> Any:
    placed = [each.x[each.x.searchsorted(0, "right") :] if log else each.x for each in members]
    ends = [end for x in placed if len(x) for end in (x[0], x[-1])] or [1.0]
    low, high = min(ends), max(ends)
    if window:
        low, high = max(low, window[0]), min(high, window[1])
    shares = np.arange(cells) / cells
    if low >= high:
        return np.array([low])
    return low * (high / low) ** shares if log else low + (high - low) * shares


def _candidates(member: Member, edges: Any, budget: int) -> Any:
    firsts = np.minimum(member.x.searchsorted(edges), len(member.x) - 1)
    return np.union1d(downsampling.outline(member.values, budget), firsts)


def sampled(member: Member, grid: Any) -> dict[str, Any]:
    """Read a curve at the part of the grid that it reaches.

    Where it logged nothing, `place` is a fraction and the value lies on the line between two.
    `mean` is that of the finite values since the x before.
    """
    own, values = member
    x = grid[(grid >= own[0]) & (grid <= own[-1])]
    before = own.searchsorted(x, "right") - 1
    after, logged = np.minimum(before + 1, len(own) - 1), own[before] == x
    finite = np.isfinite(values)
    starts = np.append(0, before + 1)
    counts = np.diff(np.append(0, finite.cumsum())[starts])
    with np.errstate(all="ignore"):
        share = np.where(logged, 0, (x - own[before]) / (own[after] - own[before]))
        between = values[before] + (values[after] - values[before]) * share
        value = np.where(logged, values[before], between)
        sums = np.add.reduceat(np.append(np.where(finite, values, 0), 0), starts)[:-1]
        mean = np.where(counts > 0, sums / counts, value)
    return {"x": x, "value": value, "place": before + share, "mean": mean}


class Spread(NamedTuple):
    x: Any
    mean: Any
    std: Any
    min: Any
    max: Any
    runs: Any


def spread_of(curves: Sequence[tuple[Any, Any]]) -> Spread:
    """Per x, over the curves that have it. One value that is not finite spoils its x."""
    every = np.concatenate([np.zeros(0), *(values for _, values in curves)])
    every[~np.isfinite(every)] = np.nan
    places = np.concatenate([np.zeros(0, np.int64), *(x for x, _ in curves)])
    x, group, count = np.unique(places, return_inverse=True, return_counts=True)
    lowest, highest = np.full(len(x), np.inf), np.full(len(x), -np.inf)
    with np.errstate(all="ignore"):
        mean = np.bincount(group, every) / count
        std = np.sqrt(np.bincount(group, (every - mean[group]) ** 2) / (count - 1))
        np.minimum.at(lowest, group, every)
        np.maximum.at(highest, group, every)
    return Spread(x, mean, std, lowest, highest, count)
