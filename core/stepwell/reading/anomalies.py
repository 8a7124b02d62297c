"""Finds where curves first leave their baselines. docs/failures.md states the method.

Curves of one length are judged together, as the rows of a matrix, but each on its own values.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Kind = Literal["non-finite", "spike", "shift", "drift"]

BLOCK = 10  # points
SHORTEST = 2 * BLOCK  # in a shorter curve, only a value that is not finite is found
_LAG = 5  # how many points make the baseline of the next
_RECENT_BLOCKS = 5
_MAX_LEVELS = 100
_FIRST_MOVES = 6
_MEDIAN_TO_DEVIATION = 1.4826
_LEAST_NOISE = 0.002  # of the baseline
_LEAST_RISE = 1.25
_LEAST_FALL = 100.0
_RUNAWAY = 1000.0  # in each half of a curve, which no counter or warm-up does
_TINY = 1e-300  # stands for zero in a logarithm
_VALUES_AT_ONCE = 1 << 16
_MAX_WAITING = 1 << 22


class Anomaly(NamedTuple):
    """The first place at which a key left its baseline."""

    key: str
    step: int
    kind: Kind
    value: float  # at that step
    baseline: float | None  # the median of the five values before it
    score: float | None  # how far it went, in multiples of its noise, if it had any


class Curve(NamedTuple):
    key: str
    steps: NDArray[Any]
    values: NDArray[Any]

    def since(self, step: int | None) -> "Curve":
        kept = slice(None) if step is None else self.steps >= step
        return Curve(self.key, self.steps[kept], self.values[kept])


class _Event(NamedTuple):
    place: int
    kind: Kind
    score: float | None


def first_anomalies(curves: Iterable[Curve], threshold: float) -> list[Anomaly]:
    """Give each curve's first anomaly: the earliest first and, at one step, the largest."""
    found = []
    with np.errstate(all="ignore"):
        for length, batch in _batches(curves):
            events: dict[int, _Event] = {}
            if length >= SHORTEST:
                events = _events(np.array([c.values[:length] for c in batch], float), threshold)
            for row, curve in enumerate(batch):
                if length < len(curve.values):
                    events.setdefault(row, _Event(length, "non-finite", None))
            found += [_described(batch[row], event) for row, event in events.items()]
    return sorted(found, key=lambda each: (each.step, -(each.score or np.inf), each.key))


def _batches(curves: Iterable[Curve]) -> Iterator[tuple[int, list[Curve]]]:
    """Group curves by how many values they have before the first that is not finite."""
    waiting: dict[int, list[Curve]] = defaultdict(list)
    held = 0
    for curve in curves:
        finite = np.isfinite(curve.values)
        length = len(finite) if finite.all() else int(finite.argmin())
        waiting[length].append(curve)
        held += len(finite)
        if held >= _MAX_WAITING:
            yield from waiting.items()
            waiting, held = defaultdict(list), 0
        elif len(waiting[length]) * length >= _VALUES_AT_ONCE:
            held -= sum(len(each.values) for each in waiting[length])
            yield length, waiting.pop(length)
    yield from waiting.items()


def _described(curve: Curve, event: _Event) -> Anomaly:
    before = sorted(curve.values[max(event.place - _LAG, 0) : event.place].tolist())
    baseline = before[len(before) // 2] if before else None
    step, value = curve.steps[event.place].item(), curve.values[event.place].item()
    score = event.score if event.score and event.score < _TINY**-0.5 else None
    return Anomaly(curve.key, step, event.kind, value, baseline, score)


def _events(values: Matrix, threshold: float) -> dict[int, _Event]:
    """Find each row's first jump, unless a drift was plain before it."""
    length = values.shape[1]
    positive = (values < 0).mean(axis=1, keepdims=True) < 0.05
    baseline = _trailing_medians(values)
    scores = _jump_scores(values - baseline, _LEAST_NOISE * np.abs(baseline))
    # Noise may add to a value or multiply it. A jump must stand out either way.
    log_scores = _jump_scores(_log(values) - _log(baseline), _LEAST_NOISE)
    np.minimum(scores, log_scores, out=scores, where=positive)
    jumped = scores > threshold
    firsts = np.where(jumped.any(axis=1), jumped.argmax(axis=1), length)
    events = {}
    for row in np.flatnonzero(firsts < length).tolist():
        place = int(firsts[row])
        kind = _kind_of_jump(values[row], baseline[row], place)
        events[row] = _Event(place, kind, float(scores[row, place]))
    for row, start, stop, score in _drifts(values, positive, firsts, threshold):
        # Medians, so that no single value decides where the bend is. They lag by three points.
        smooth = baseline[row, start + 3 : stop + 3]
        place = start + _bend(_log(smooth) if positive[row, 0] else smooth)
        events[row] = _Event(place, "drift", score)
        # A shift too small to stand out at once is found as a drift, but has a step of its own.
        near = scores[row, place : place + BLOCK]
        steep = place + int(np.argmax(near >= 0.6 * near.max()))
        if near.max() > 3 and _kind_of_jump(values[row], baseline[row], steep) == "shift":
            events[row] = _Event(steep, "shift", score)
    for row, place in _runaways(values):
        if row not in events or events[row].place > length // 8:
            events[row] = _Event(place, "drift", None)
    return {row: event for row, event in events.items() if not _counts_evenly(values[row])}


def _runaways(values: Matrix) -> Iterator[tuple[int, int]]:
    """Find rows that grow exponentially from the start, and so never have a baseline to leave."""
    length = values.shape[1]
    starts = (0, length // 8, (length - _LAG) // 2, length - _LAG)
    first, early, middle, last = (_medians(np.abs(values[:, s : s + _LAG])) for s in starts)
    grows = (early > 2 * first) & (middle > _RUNAWAY * first) & (last > _RUNAWAY * middle)
    for row in np.flatnonzero(grows & (first > 0)).tolist():
        yield row, int(np.argmax(np.abs(values[row]) > 2 * first[row]))


def _counts_evenly(values: Matrix) -> bool:
    """Tell whether it goes up by one at even intervals, as an epoch does."""
    moves = np.diff(values)
    places = np.flatnonzero(moves)
    return len(places) > 1 and bool((moves[places] == 1).all() and np.ptp(np.diff(places)) <= 1)


def _log(values: Matrix) -> Matrix:
    return np.log(np.maximum(values, _TINY))


def _trailing_medians(values: Matrix) -> Matrix:
    """Give the median of the five values before each, without sorting. The first five share one."""
    a, b, c, d, e = (values[:, start : start - _LAG] for start in range(_LAG))
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    medians = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return np.hstack([medians[:, :1]] * _LAG + [medians])


def _medians(values: Matrix) -> Matrix:
    """Give medians along the last axis. For short rows a sort beats `np.median` several times."""
    ordered, middle = np.sort(values), values.shape[-1] // 2
    return ordered[..., middle] / 2 + ordered[..., ~middle] / 2


def _block_medians(values: Matrix, size: int) -> Matrix:
    blocks = values.shape[1] // size
    return _medians(values[:, : blocks * size].reshape(len(values), blocks, size))


def _jump_scores(residuals: Matrix, least_noise: Matrix | float) -> Matrix:
    """Divide distances from the baseline by those that were usual just before."""
    sizes = np.abs(residuals)
    blocks = _block_medians(sizes, BLOCK)
    count = blocks.shape[1]
    # The first points have too few before them, so they borrow from those after.
    ends = np.maximum(np.arange(count + 1), min(_RECENT_BLOCKS, count))
    recent = np.mean([blocks[:, np.maximum(ends - 1 - n, 0)] for n in range(_RECENT_BLOCKS)], 0)
    previous = blocks[:, np.maximum(np.arange(count + 1) - 1, 0)]
    overall = _medians(blocks)[:, None]
    usual = np.maximum(np.maximum(previous, recent), np.minimum(overall, 3 * recent))
    noise = usual * _MEDIAN_TO_DEVIATION
    if (mostly_still := (blocks == 0).mean(axis=1) > 0.1).any():  # such as a count of rare events
        others = np.sort(sizes[mostly_still])[:, :-3]  # one jump leaves up to three distances
        spread = np.sqrt(np.square(others).mean(axis=1, keepdims=True))
        noise[mostly_still] = np.maximum(noise[mostly_still], spread)
    noise = np.repeat(noise, BLOCK, axis=1)[:, : sizes.shape[1]]
    scores: Matrix = sizes / np.maximum(noise, least_noise + _TINY)
    scores[:, :BLOCK] = 0
    return scores


def _kind_of_jump(values: Matrix, baseline: Matrix, place: int) -> Kind:
    """Tell whether, a few points on, the curve has come back, stayed or gone further."""
    if len(later := values[place + BLOCK // 2 : place + BLOCK]) < BLOCK // 2:
        return "spike"
    moved = _medians(later) - baseline[place]
    if moved / (values[place] - baseline[place]) <= 0.5:
        return "spike"
    at_once = _medians(values[place : place + 3]) - baseline[place]
    return "drift" if moved / at_once > 1.25 else "shift"


def _drifts(
    values: Matrix, positive: NDArray[Any], limits: NDArray[Any], threshold: float
) -> Iterator[tuple[int, int, int, float]]:
    """Find rows that drift before their limits, each with the stretch that holds the bend."""
    size = max(BLOCK, values.shape[1] // _MAX_LEVELS)
    levels = np.abs(_block_medians(values, size))
    count = levels.shape[1]
    if count < 5:
        return
    logs = _log(levels)
    noises = [_level_noise(values, size, levels), _level_noise(_log(values), size, logs)]
    best, spans = np.zeros(levels.shape), np.zeros(levels.shape, int)
    for span in sorted({round(1.5**n) for n in range(11) if 2 * round(1.5**n) < count}):
        change = logs[:, 2 * span :] - logs[:, span:-span]
        vanishes = (change < -np.log(_LEAST_FALL)) & positive
        vanishes[:, -2:] = False  # where a schedule reaches zero
        # No fall can be larger than the level that it starts from, so it need not stand out as far.
        scores = _drift_scores(levels, span, noises[0]) * np.where(vanishes, 2, 1)
        np.minimum(scores, _drift_scores(logs, span, noises[1]), out=scores, where=positive)
        scores *= (change > np.log(_LEAST_RISE)) | vanishes
        np.copyto(spans[:, 2 * span :], span, where=scores > best[:, 2 * span :])
        np.fmax(best[:, 2 * span :], scores, out=best[:, 2 * span :])
    best *= np.arange(1, count + 1) * size <= limits[:, None]
    for row in np.flatnonzero((best > threshold).any(axis=1)).tolist():
        end = int((best[row] > threshold).argmax())
        start = end - 2 * int(spans[row, end])
        yield row, start * size, (end + 1) * size, float(best[row].max())


def _level_noise(values: Matrix, size: int, levels: Matrix) -> Matrix:
    """Estimate how much one block's median differs from the next by chance, up to each block."""
    moves = np.abs(np.diff(levels))
    # As many values as there are levels say little, so the scatter of single points helps out.
    scatter = _block_medians(np.abs(np.diff(values, prepend=values[:, :1])), size)
    local = scatter * 1.25 / np.sqrt(size)
    # A blow-up may fill most of the curve, so what follows a block must not set its noise alone.
    usual, seen = np.empty(levels.shape), _FIRST_MOVES
    usual[:] = 2 * _medians(moves[:, :seen])[:, None]
    while (seen := seen * 3 // 2) < moves.shape[1]:
        usual[:, seen:] = 2 * _medians(moves[:, :seen])[:, None]
    np.minimum(usual, _medians(moves)[:, None], out=usual)
    nearby = (local + np.roll(local, 1, axis=1) + np.roll(local, 2, axis=1)) / 3
    noise: Matrix = np.maximum(usual, nearby) * _MEDIAN_TO_DEVIATION + _TINY
    return noise


def _drift_scores(levels: Matrix, span: int, noise: Matrix) -> Matrix:
    """Measure by how much each move over `span` blocks outdoes twice the move before it."""
    moves = levels[:, span:] - levels[:, :-span]
    before, now = moves[:, :-span], moves[:, span:]
    excess = np.abs(now) - 2 * np.maximum(before * np.sign(now), 0)
    scores: Matrix = excess / noise[:, span:-span]
    return scores


def _bend(values: Matrix) -> int:
    """Find where two joined straight lines meet that fit the values best, by least squares."""
    count = len(values)
    x = np.arange(count) - (count - 1) / 2
    rest = values - values.mean() - x * (x @ values) / (x @ x)
    # For each bend, from the last backwards, sums over the ramp 1, 2, ... n that starts there.
    n = np.arange(1.0, count - 2)
    total, squares = n * (n + 1) / 2, n * (n + 1) * (2 * n + 1) / 6
    along = squares + total * (x[-1] - n)
    fit = rest[::-1].cumsum().cumsum()[: len(n)] ** 2
    return count - 1 - int(np.argmax(fit / (squares - total**2 / count - along**2 / (x @ x))))
