"""Notices that a training loop has begun again, where no framework says so."""

from collections.abc import Mapping
from numbers import Real
from typing import Any


class Restarts:
    """Watches the first key logged. Others may count something else, such as an epoch's batches."""

    def __init__(self) -> None:
        self._key: str | None = None
        self._first = self._last = 0.0

    def is_restart(self, metrics: Mapping[str, Any], step: Any) -> bool:
        """Tell whether this row takes the key back to its first step, after it had moved on."""
        if not isinstance(step, Real) or not metrics:
            return False
        if self._key is None:
            self._key, self._first = next(iter(metrics)), float(step)
        if self._key not in metrics:
            return False
        last, self._last = self._last, float(step)
        return self._last <= self._first < last
