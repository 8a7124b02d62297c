"""How sure a mean of a few seeds is: Student's interval and Welch's test, both at 95%."""

import math
from functools import lru_cache
from typing import NamedTuple

_LEVEL = 0.95
_PANELS = 256


class Sample(NamedTuple):
    mean: float
    std: float
    size: int  # two or more

    @property
    def error(self) -> float:
        return self.std / math.sqrt(self.size)

    @property
    def interval(self) -> tuple[float, float]:
        reach = critical_t(self.size - 1) * self.error
        return self.mean - reach, self.mean + reach


def are_apart(a: Sample, b: Sample) -> bool:
    if not (error := math.hypot(a.error, b.error)):
        return a.mean != b.mean
    freedom = 1 / sum((each.error / error) ** 4 / (each.size - 1) for each in (a, b))
    return abs(a.mean - b.mean) > critical_t(freedom) * error


@lru_cache(maxsize=256)
def critical_t(freedom: float) -> float:
    """Find the two-sided critical value, which is all that we would need scipy for.

    With t = sqrt(freedom) tan(angle), the density is a power of cos(angle). Its integral is
    concave, so Newton's method climbs to the answer from zero.
    """
    scale = 2 * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))
    wanted, angle, move = _LEVEL * math.sqrt(math.pi) / scale, 0.0, 1.0
    while move > 1e-12:
        heights = [math.cos(angle * n / _PANELS) ** (freedom - 1) for n in range(_PANELS + 1)]
        simpson = 2 * sum(heights) + 2 * sum(heights[1::2]) - heights[0] - heights[-1]
        angle += (move := (wanted - simpson * angle / (3 * _PANELS)) / heights[-1])
    return math.sqrt(freedom) * math.tan(angle)
