"""What the collectors share: their options, and the reading of sensors that may be missing."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import stepwell

GIB = 1 << 30
MIB = 1 << 20

Reading = Mapping[str, float]


def is_enabled(run: stepwell.Run, kind: str) -> bool:
    return bool(run.options.get(f"auto_log_{kind}", True))


def collector(run: stepwell.Run, kind: str, sample: Callable[[], Reading]) -> stepwell.Collector:
    return stepwell.Collector(sample, float(run.options.get(f"{kind}_log_interval", 10.0)))


def read_all(sensors: Iterable[Callable[[], Reading]]) -> dict[str, float]:
    """Read the sensors that work. Drivers and systems fail in any way, each for itself."""
    readings: dict[str, float] = {}
    for sensor in sensors:
        with suppress(Exception):
            readings.update(sensor())
    return readings
