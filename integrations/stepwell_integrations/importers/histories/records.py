"""Turns dicts, each a row with its step and time among its values, into stretches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import stepwell
from stepwell_integrations.exporters.tables import FORK_FROM
from stepwell_integrations.importers.histories import roles, times, tools
from stepwell_integrations.importers.histories.identity import Label, Stretch
from stepwell_integrations.importers.histories.steps import Steps, axis_of
from stepwell_integrations.importers.skipping import Skipped

# Not 007, which is a name.
_NUMBER = re.compile(r"-?((0|[1-9]\d{0,30})(\.\d+)?([eE][+-]?\d\d?)?|inf)|nan", re.ASCII)
_DEPTH = 8  # to which numbers in quotes are looked for


class _Row(NamedTuple):
    step: int | None
    epoch: Any
    time: str | None
    payload: str


def stretches(
    file: Path,
    batches: Iterable[list[dict[str, Any]]],
    skipped: Skipped,
    step_key: str | None = None,
    time_format: str | None = None,
) -> Iterator[Stretch]:
    """The first batch settles what the keys mean."""
    splitter = None
    for batch in batches:
        splitter = splitter or _Splitter(file, batch, skipped, step_key, time_format)
        yield from splitter.split(batch)


class _Splitter:
    def __init__(
        self,
        file: Path,
        sample: list[dict[str, Any]],
        skipped: Skipped,
        step_key: str | None,
        time_format: str | None,
    ) -> None:
        self._file = file
        self._skipped = skipped
        keys = list(dict.fromkeys(chain.from_iterable(sample)))

        def values(key: str | None) -> list[Any]:
            return [record[key] for record in sample if key and record.get(key) is not None]

        def holds_steps(key: str) -> bool:
            return None not in map(_step, values(key))

        self._tool = tools.tool_of(keys)
        self._axis = axis_of(file, keys, self._tool, step_key, holds_steps, skipped)
        self._steps = Steps(self._axis, skipped)
        self._time_key = None
        for key in roles.named(keys, roles.TIMES):
            are_times = [times.is_time(_number(value)) for value in values(key)]
            if are_times and (time_format or all(are_times)):
                self._time_key = key
                break
            if any(are_times) or roles.folded(key) in roles.DATES:
                skipped.add(times.NOT_DATES, f"{key!r}, kept as a value")
        self._times = times.TimeReader(file, values(self._time_key), time_format)
        self._has_time_format = bool(time_format)
        self._run_keys = [
            roles.first_named(keys, each) for each in (roles.RUN_NAMES, roles.RUN_IDS)
        ]
        self._is_our_export = "log_id" in keys

    def split(self, records: list[dict[str, Any]]) -> Iterator[Stretch]:
        found: dict[Label, list[_Row]] = defaultdict(list)
        label, forks = Label(), {}
        for record in records:
            if any(self._run_keys):
                label = Label(*(_text(record.pop(key or "\0", None)) for key in self._run_keys))
            if FORK_FROM in record:
                forks[label] = record.pop(FORK_FROM)
            if row := self._row(record):
                found[label].append(row)
        for label, rows in found.items():
            given, epochs, stamps, payloads = map(list, zip(*rows, strict=True))
            steps = self._steps.of(label, given, epochs)
            yield Stretch(label, steps, stamps, payloads, fork_from=forks.get(label))

    def _row(self, record: dict[str, Any]) -> _Row | None:
        axis, step = self._axis, self._take_step(record)
        time = record.pop(self._time_key, None) if self._time_key else None
        for key in roles.BOOKKEEPING if self._is_our_export else ():
            record.pop(key, None)
        if len(record) == 1 and type(record.get("metrics")) is dict:
            record = record["metrics"]
        if not record:
            return None
        if not self._is_our_export:  # whose text is text
            self._unquote(record, _DEPTH)
        epoch = record.get(axis.restarts_with) if axis.restarts_with else None
        if axis.phase and (phase := record.get(axis.phase)) in self._tool.pauses:
            keys = axis.keys_in(phase, record, self._skipped)
            record = dict(zip(keys, record.values(), strict=True))
            step = None if self._tool.step else step
        return _Row(step, epoch, self._time(time), stepwell.Intake.encode(record))

    def _unquote(self, record: dict[str, Any], depth: int) -> None:
        for key, value in record.items():
            if type(value) is str:
                if _NUMBER.fullmatch(text := roles.in_ascii(value)):
                    record[key] = _number(text)
                    self._skipped.explain(
                        f"numbers in quotes are read as numbers, as in {key!r}", "quotes"
                    )
            elif type(value) is dict and depth:
                self._unquote(value, depth - 1)

    def _take_step(self, record: dict[str, Any]) -> int | None:
        if (key := self._axis.step) is None:
            return None
        value = record.get(key) if self._axis.is_a_value else record.pop(key, None)
        if (step := _step(value)) is None and value not in (None, ""):
            raise stepwell.UsageError(
                f"{self._file} has the step {value!r:.60}, which is not a whole number. "
                "Choose another key with --step-column."
            )
        return step

    def _time(self, value: Any) -> str | None:
        if value is None or value == "":
            return None
        return self._times.read(value if self._has_time_format else _number(value))


def _number(value: Any) -> Any:
    if type(value) is str:
        with suppress(ValueError):
            return int(value) if value.removeprefix("-").isdecimal() else float(value)
    return value


def _step(value: Any) -> int | None:
    return roles.whole_number(_number(value))


def _text(value: Any) -> str:
    return "" if value is None else str(value)
