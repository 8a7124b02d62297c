"""Checks the kernel's records when they come from outside."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from stepwell import validation
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.labels import bounded, checked_kind
from stepwell.kernel.records.model import AlertLevel, Status
from stepwell.kernel.records.stream import AttemptNews, Change
from stepwell.kernel.state.sections import LABELS

Check = Callable[[Any], Any]


def alert(given: Mapping[str, Any]) -> dict[str, Any]:
    if (level := given.get("level", "warn")) not in tuple(AlertLevel):
        raise UsageError(f"An alert's level is one of {', '.join(AlertLevel)}, not {level!r}.")
    text = validation.optional_text(given.get("text"), "An alert's text")
    return {
        "title": bounded(validation.text(given.get("title"), "An alert's title")),
        "text": text and bounded(text),
        "level": str(level),
        "step": validation.optional_step(given.get("step")),
    }


def attempt(given: Mapping[str, Any]) -> AttemptNews:
    fields = {"id": validation.text(given.get("id"), "An attempt's id")}
    return cast(AttemptNews, fields | _checked(given, _ATTEMPT))


def change(given: Mapping[str, Any]) -> Change:
    section, values = checked_kind(given.get("section")), _mapping(given.get("set"))
    return Change(
        section=section,
        set=_checked(values, _LABELS) if section == LABELS else values,
        unset=_texts(given.get("unset") or ()),
        clock=validation.optional_step(given.get("clock")),
        whole=bool(given.get("whole")),
        project_wide=bool(given.get("project_wide")),
    )


def _checked(given: Mapping[str, Any], checks: Mapping[str, Check]) -> dict[str, Any]:
    return {name: check(given[name]) for name, check in checks.items() if name in given}


def _optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def _text(value: object) -> str:
    return validation.text(value, "A name, an id or an error")


def _texts(values: object) -> list[str]:
    if not isinstance(values, list | tuple):
        raise UsageError(f"Expected a list of names, not {values!r:.60}.")
    return list(map(_text, values))


def _mapping(value: object) -> dict[str, Any]:
    if type(value) is not dict:
        raise UsageError(f"Expected a JSON object, not {value!r:.60}.")
    return value


def _time(value: Any) -> str:
    return validation.times([value])[0]


def _status(status: object) -> str:
    if status not in tuple(Status):
        raise UsageError(f"A status is one of {', '.join(Status)}, not {status!r}.")
    return str(status)


def _writers(marks: object) -> dict[str, list[int]]:
    checked = {_text(writer): validation.steps(mark) for writer, mark in _mapping(marks).items()}
    if any(len(mark) != 3 for mark in checked.values()):
        raise UsageError("A writer's position is a segment, a line and a byte.")
    return checked


_ATTEMPT: dict[str, Check] = {
    "status": _status,
    "started_at": _time,
    "heartbeat_at": _time,
    "finished_at": _optional(_time),
    "from_step": validation.optional_step,
    "error": _optional(_text),
    "provenance": _mapping,
    "resumed_from": _optional(_texts),
    "beside": _optional(_texts),
    "keeps_points": bool,
    "clock_shift": validation.optional_step,
    "writers": _writers,
}
_LABELS: dict[str, Check] = {
    "name": _text,
    "created_at": _time,
    "fork_step": validation.optional_step,
    **dict.fromkeys(("group", "parent_id", "notes"), _optional(_text)),
}
