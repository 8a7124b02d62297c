"""Checks and encodes what a run is given, warning once of each thing that it cannot keep."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from stepwell.kernel.notices import Warnings
from stepwell.kernel.records.configs import ConfigSnapshot
from stepwell.kernel.records.encoding import Encoder, Snapshot
from stepwell.kernel.records.secrets import remember

MAX_STEP = (1 << 63) - 2


def whole_number(step: Any) -> int | None:
    """An int from any type of whole number that SQLite can hold; otherwise None."""
    try:
        number = operator.index(step)
    except TypeError:
        try:
            number = int(step)
            if number != step:
                return None
        except (TypeError, ValueError, OverflowError, RuntimeError):
            return None
    return number if abs(number) <= MAX_STEP else None


class ValueEncoder:
    def __init__(
        self,
        rich_encoder: Callable[[type, int, bool], Encoder | None],
        load_encoders: Callable[[], Mapping[type | str, Encoder]],
    ) -> None:
        self._rich_encoder = rich_encoder
        self.warnings = Warnings()
        self._load_encoders = load_encoders
        self._encoders: Mapping[type | str, Encoder] | None = None
        self._by_class: dict[type, Encoder | None] = {}

    def metrics(self, values: object, step: object = 0) -> Snapshot:
        """Media among the values is written, in the folder of `step`, when this returns."""
        return self._warned(Snapshot(values, partial(self._find, True, step)))

    def settings(self, values: object) -> Snapshot:
        snapshot = ConfigSnapshot(values, partial(self._find, False, 0))
        remember(snapshot.credentials)
        return self._warned(snapshot)

    def step(self, step: object) -> int | None:
        number = whole_number(step)
        if number is None:
            self.warnings.once(
                "step",
                f"A step must be a whole number of up to 63 bits, and this {type(step).__name__} "
                "is not. Such rows are stored at the next automatic step.",
            )
        return number

    def _warned(self, snapshot: Snapshot) -> Snapshot:
        for key, reason in snapshot.dropped.items():
            message = f"Cannot store the value of {key!r}: {reason}. The other values are stored."
            self.warnings.once(("value", key), message)
        return snapshot

    def _find(self, is_metric: bool, step: object, cls: type) -> Encoder | None:
        if cls is dict or cls is list:
            return None
        return self._rich_encoder(cls, whole_number(step) or 0, is_metric) or self._encoder_for(cls)

    def _encoder_for(self, cls: type) -> Encoder | None:
        if cls not in self._by_class:
            if self._encoders is None:
                self._encoders = self._load_encoders()
            keys: list[type | str] = []
            for base in cls.__mro__:
                keys += [base, f"{base.__module__.partition('.')[0]}.{base.__name__}"]
            self._by_class[cls] = next(filter(None, map(self._encoders.get, keys)), None)
        return self._by_class[cls]
