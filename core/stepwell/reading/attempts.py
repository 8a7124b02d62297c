"""The rule on attempts: which of a resumed run's values are hidden or replaced."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepwell.kernel.records.model import Status
from stepwell.kernel.state.succession import StoredAttempt, hidden_from
from stepwell.reading.columns.block import Rows
from stepwell.reading.forks import Layer, can_hide_rows, started

_LOWEST, _HIGHEST = -(1 << 63), (1 << 63) - 1


class Attempts:
    """The attempts of some layers, numbered through.

    Number 0 is for rows of other runs. Each layer's first number is for rows that another program
    logged before any attempt; the first attempt takes over from these.
    """

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self.firsts: list[int] = []  # by layer
        self.numbers: dict[tuple[int, str], int] = {}  # by layer and attempt id
        self._all: list[StoredAttempt | None] = [None]
        self._resumed: list[range] = []
        self._owners = [-1]
        self._cuts = [_LOWEST]  # the step from which each one's rows are hidden
        self._taken_over: dict[int, int] = {}  # a bit for each of its layer's attempts
        for index, layer in enumerate(layers):
            self._add(index, layer)
        self.owners = np.array(self._owners, np.int32)
        self.cuts = np.array(self._cuts)
        self.shifts = np.array([each.clock_shift if each else 0 for each in self._all])
        self.any_resumed = bool(self._resumed)

    def _add(self, index: int, layer: Layer) -> None:
        first, attempts = len(self._all), layer.run.attempts
        self.firsts.append(first)
        self._all += [None, *attempts]
        self._owners += [index] * (len(attempts) + 1)
        self._cuts += [_HIGHEST] * (len(attempts) + 1)
        for number, attempt in enumerate(attempts, first + 1):
            self.numbers[index, attempt.id] = number
        if not (layer.left_out or can_hide_rows(layer.run)):
            return
        self._resumed.append(range(first, len(self._all)))
        counted = [attempt for attempt in attempts if attempt.id not in layer.left_out]
        for attempt_id, step in hidden_from(counted).items():
            number = first if attempt_id is None else self.numbers[index, attempt_id]
            self._cuts[number] = step
        for number, attempt in enumerate(attempts, first + 1):
            if attempt.id in layer.left_out:
                self._cuts[number] = _LOWEST
                continue
            parents = [self.numbers[index, each] for each in attempt.resumed_from]
            self._taken_over[number] = int(number == first + 1)
            for parent in parents:
                self._taken_over[number] |= self._taken_over.get(parent, 0) | 1 << parent - first

    def at_times(self, layer: int, times: Rows) -> Rows:
        """Find the attempts of rows that name none, as Trackio's do, by when they were logged."""
        starts = np.array(list(map(started, self._layers[layer].run.attempts)), np.int64)
        return self.firsts[layer] + np.maximum.accumulate(starts).searchsorted(times, "right")

    def replaces(self, later: int, earlier: int) -> bool:
        attempt, first = self._all[later], self.firsts[self._owners[later]]
        takes_over = self._taken_over.get(later, 0) >> earlier - first & 1
        return bool(takes_over and attempt and attempt.replaces)

    def is_replaceable(self, number: int) -> bool:
        return any(self.replaces(later, number) for later in self._after(number))

    def successors(self, number: int) -> tuple[list[int], list[int]]:
        """List the attempts that replace this one's values: always, and unless they evaluate it."""
        finished, goes_on = self._evaluable
        found: tuple[list[int], list[int]] = [], []
        for later in self._after(number):
            if self.replaces(later, number):
                found[bool(finished[number] and goes_on[later])].append(later)
        return found

    def _after(self, number: int) -> range:
        owner = self._owners[number]
        return range(number + 1, self.firsts[owner] + len(self._layers[owner].run.attempts) + 1)

    @cached_property
    def _evaluable(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which attempts a later one can evaluate, and which can be such a later one."""
        finished = [each is None or each.status is Status.FINISHED for each in self._all]
        goes_on = [each is not None and each.from_step is None for each in self._all]
        return np.array(finished), np.array(goes_on)

    def contested(self, numbers: Any, steps: Rows) -> NDArray[np.bool_]:
        """Flag the rows at steps that another attempt may have too. These are usually few."""
        starts = np.append(0, np.flatnonzero(numbers[1:] != numbers[:-1]) + 1)
        lows, highs = _extremes(numbers[starts], steps, starts, len(self._all))
        lows, highs = (
            lows.tolist(),
            np.minimum(highs, np.maximum(self.cuts, _LOWEST + 1) - 1).tolist(),
        )
        later_lows, earlier_highs = [_HIGHEST] * len(lows), [_LOWEST] * len(lows)
        for layer in self._resumed:
            for earlier, later in pairwise(layer):
                earlier_highs[later] = max(earlier_highs[earlier], highs[earlier])
            for later, earlier in pairwise(reversed(layer)):
                later_lows[earlier] = min(later_lows[later], lows[later])
        sizes = np.diff(starts, append=len(steps))
        above: NDArray[np.bool_] = steps >= np.array(later_lows)[numbers[starts]].repeat(sizes)
        above |= steps <= np.array(earlier_highs)[numbers[starts]].repeat(sizes)
        return above

    def replaced(
        self, curves: Rows, numbers: Rows, steps: Rows, contested: Rows
    ) -> tuple[Rows, Rows]:
        """Return the places of the values that later ones replace, and of those that stay only
        because the later ones look like an evaluation.

        Each value has its curve, attempt and step, and the values of a curve lie together.
        """
        order = contested[np.lexsort((numbers[contested], steps[contested], curves[contested]))]
        same_step = np.append(False, (np.diff(curves[order]) == 0) & (np.diff(steps[order]) == 0))
        is_new = ~same_step | (np.diff(numbers[order], prepend=-1) != 0)
        heads, slots = order[is_new], np.cumsum(~same_step)[is_new]  # one of each attempt and step
        gone, spared = np.zeros((2, len(heads)), np.bool_)
        steps_of = _StepRanges(curves * len(self._all) + numbers, steps)
        pending, distance = np.arange(len(heads)), 1
        while len(pending := pending[pending + distance < len(heads)]):
            pending = pending[slots[pending + distance] == slots[pending]]
            earlier, later = heads[pending], heads[pending + distance]
            if not len(pending):
                break
            replaces, may_evaluate = self._relations(numbers[later], numbers[earlier])
            if len(doubtful := np.flatnonzero(replaces & may_evaluate)):
                last = steps_of(earlier[doubtful])[1]
                lowest, highest = steps_of(later[doubtful])
                evaluated = doubtful[(lowest == last) & (highest == last)]
                replaces[evaluated], spared[pending[evaluated]] = False, True
            gone[pending[replaces]] = True
            pending, distance = pending[~replaces], distance + 1
        head_of = is_new.cumsum() - 1
        return order[gone[head_of]], order[(spared & ~gone)[head_of]]

    def _relations(self, later: Rows, earlier: Rows) -> tuple[Any, Any]:
        """For pairs of attempts, tell whether one replaces the other, and may be its evaluation."""
        pairs, places = np.unique(later * len(self._all) + earlier, return_inverse=True)
        each = (numbers.tolist() for numbers in np.divmod(pairs, len(self._all)))
        replaces = np.fromiter(map(self.replaces, *each), np.bool_, len(pairs))
        return replaces[places], self._evaluable[0][earlier] & self._evaluable[1][later]


class _StepRanges:
    """Gives, for some values, the lowest and highest step in their group."""

    def __init__(self, groups: Rows, steps: Rows) -> None:
        starts = np.append(0, np.flatnonzero(np.diff(groups)) + 1)
        self._groups = groups
        self._distinct, codes = np.unique(groups[starts], return_inverse=True)
        self._ranges = _extremes(codes, steps, starts, len(self._distinct))

    def __call__(self, places: Rows) -> tuple[Rows, Rows]:
        codes = self._distinct.searchsorted(self._groups[places])
        return self._ranges[0][codes], self._ranges[1][codes]


def _extremes(codes: Rows, steps: Rows, starts: Rows, count: int) -> tuple[Any, Any]:
    """Find each code's lowest and highest step. A code holds from its start to the next."""
    lows, highs = np.full(count, _HIGHEST), np.full(count, _LOWEST)
    np.minimum.at(lows, codes, np.minimum.reduceat(steps, starts))
    np.maximum.at(highs, codes, np.maximum.reduceat(steps, starts))
    return lows, highs
