"""Turns dicts, each a row with its step and time among its values, into stretches."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers.histories import roles, times
from stepwell_integrations.importers.histories.identity import Label, Stretch

Record = dict[str, Any]


def stretches(
    file: Path,
    batches: Iterable[list[Record]],
    step_key: str | None = None,
    time_format: str | None = None,
) -> Iterator[Stretch]:
    """The first batch settles what the keys mean."""
    splitter = None
    for batch in batches:
        splitter = splitter or _Splitter(file, batch, step_key, time_format)
        yield from splitter.split(batch)


class _Splitter:
    def __init__(
        self, file: Path, sample: list[Record], step_key: str | None, time_format: str | None
    ) -> None:
        self._file = file
        keys = list(dict.fromkeys(chain.from_iterable(sample)))

        def values(key: str | None) -> list[Any]:
            return [record[key] for record in sample if key and record.get(key) is not None]

        if step_key not in (None, *keys):
            listed = ", ".join(keys[:20])
            raise stepwell.UsageError(f"{file} has no key {step_key!r}. It has: {listed}.")
        epochs = [k for k in roles.named(keys, roles.EPOCHS) if None not in map(_step, values(k))]
        self._step_key = (
            step_key or roles.first_named(keys, roles.STEPS) or next(iter(epochs), None)
        )
        self._keeps_step = self._step_key in epochs
        dated = [k for k in roles.named(keys, roles.TIMES) if values(k)]
        dated = [
            k for k in dated if time_format or all(map(times.is_time, map(_number, values(k))))
        ]
        self._time_key = next(iter(dated), None)
        self._times = times.TimeReader(file, values(self._time_key), time_format)
        self._has_time_format = bool(time_format)
        self._run_keys = [
            roles.first_named(keys, each) for each in (roles.RUN_NAMES, roles.RUN_IDS)
        ]
        self._dropped = roles.BOOKKEEPING if "log_id" in keys else ()
        self._last_steps: dict[Label, int] = {}

    def split(self, records: list[Record]) -> Iterable[Stretch]:
        found: dict[Label, Stretch] = {}
        label = Label()
        for record in records:
            if any(self._run_keys):
                label = Label(*(_text(record.pop(key or "\0", None)) for key in self._run_keys))
            given_step = self._take_step(record)
            time = record.pop(self._time_key, None) if self._time_key else None
            for key in self._dropped:
                record.pop(key, None)
            if len(record) == 1 and type(record.get("metrics")) is dict:
                record = record["metrics"]
            if not record:
                continue
            if (stretch := found.get(label)) is None:
                stretch = found[label] = Stretch(label, [], [], [])
            stretch.steps.append(self._next_step(label, given_step))
            stretch.times.append(self._time(time))
            stretch.payloads.append(stepwell.Intake.encode(record))
        return found.values()

    def _take_step(self, record: Record) -> int | None:
        if (key := self._step_key) is None:
            return None
        value = record.get(key) if self._keeps_step else record.pop(key, None)
        if (step := _step(value)) is None and value not in (None, ""):
            raise stepwell.UsageError(
                f"{self._file} has the step {value!r:.60}, which is not a whole number. "
                "Choose another key with --step-column."
            )
        return step

    def _next_step(self, label: Label, given: int | None) -> int:
        """Without a key for steps, rows are counted. A gap means the same step again."""
        if given is None and self._step_key is None:
            given = self._last_steps.get(label, -1) + 1
        step = self._last_steps[label] = self._last_steps.get(label, 0) if given is None else given
        return step

    def _time(self, value: Any) -> str | None:
        if value is None or value == "":
            return None
        return self._times.read(value if self._has_time_format else _number(value))


def _number(value: Any) -> Any:
    if type(value) is str:
        with suppress(ValueError):
            return int(value) if value.isdecimal() else float(value)
    return value


def _step(value: Any) -> int | None:
    return roles.whole_number(_number(value))


def _text(value: Any) -> str:
    return "" if value is None else str(value)
