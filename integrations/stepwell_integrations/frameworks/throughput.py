"""Measures the speed of training."""

import time
from collections.abc import Mapping


class Throughput:
    def __init__(self) -> None:
        self._clock = time.perf_counter()
        self._seconds = 0.0
        self._batches = self._samples = 0

    def skip_pause(self) -> None:
        """Leave out the time since the last batch, which went on something other than training."""
        self._clock = time.perf_counter()

    def count(self, batch: object) -> None:
        now = time.perf_counter()
        self._seconds += now - self._clock
        self._clock = now
        self._batches += 1
        self._samples += _size_of(batch)

    def take_rates(self, processes: int) -> dict[str, float]:
        """The rates since they were last taken, if all the processes do as much as this one."""
        seconds = self._seconds or 1e-9
        rates = {"throughput/batches_per_sec": self._batches / seconds}
        if self._samples:
            rates["throughput/samples_per_sec"] = self._samples * processes / seconds
        self._seconds = self._batches = self._samples = 0
        return rates


def _size_of(batch: object) -> int:
    """The length of the first array in a batch, or 0 if there is none."""
    if shape := getattr(batch, "shape", None):
        return int(shape[0])
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    return next(filter(None, map(_size_of, batch)), 0) if isinstance(batch, list | tuple) else 0
