"""Follows a run's config, summary, labels, tags and declared metrics through its records."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import stepwell
from stepwell.plugin_api.records import project_key
from stepwell_integrations.importers.wandb import values
from stepwell_integrations.importers.wandb.media import Media

_CLIENTS_KEYS = ("_wandb", "_runtime", "_step", "_timestamp")
_GOALS = {1: "min", 2: "max"}
_REDUCTIONS = {"min", "max", "mean", "best", "last", "first"}
_ABSENT = object()


class Stamp(NamedTuple):
    """When something was set. Of two values for a key, the later stands, in any import."""

    microseconds: int
    log_id: str


class Sections:
    def __init__(self, run: stepwell.IncomingRun, media: Media) -> None:
        self._run = run
        self._media = media
        self._values: dict[str, dict[str, Any]] = defaultdict(dict)
        self._stamps: dict[str, dict[str, Stamp]] = defaultdict(dict)  # of removed keys too

    def change_config(self, changes: Any, stamp: Stamp) -> None:
        for item in changes.set:
            self._set("config", values.path_of(item), json.loads(item.json), stamp)
        for item in changes.removed:
            self._set("config", values.path_of(item), _ABSENT, stamp)

    def change_summary(self, changes: Any, logged: dict[str, Any], step: int, stamp: Stamp) -> None:
        """Keep what the program set. What the client copied from `logged` is in the rows."""
        is_digest = any(values.path_of(item) == ["_step"] for item in changes.set)
        for item in changes.set:
            path, value = values.path_of(item), json.loads(item.json)
            if not (item.was_logged or (is_digest and _is_derived(value, logged, path))):
                converted = self._media.converted({"": value}, step)
                self._set("summary", path, converted.get("", _ABSENT), stamp)
        for item in changes.removed:
            self._set("summary", values.path_of(item), _ABSENT, stamp)

    def describe(self, run: Any, stamp: Stamp) -> None:
        """Take in a run record, which repeats everything whenever one thing changes."""
        self.change_config(run.config, stamp)
        labels = {"name": run.name, "group": run.group or run.sweep, "notes": run.notes}
        for label in filter(labels.get, labels):
            self._set("labels", [label], labels[label], stamp)
        tags = dict.fromkeys(self._values["tags"], _ABSENT) | dict.fromkeys(run.tags, True)
        for tag, value in tags.items():
            if self._values["tags"].get(tag) is not value:
                self._set("tags", [tag], value, stamp)

    def declare(self, definition: Any, stamp: Stamp) -> None:
        if definition.is_expanded or not (name := definition.key or definition.glob):
            return
        kinds = [field.name.replace("copy", "last") for field, _ in definition.summary.ListFields()]
        given = {
            "step_metric": None if definition.axis in _CLIENTS_KEYS else definition.axis,
            "summary": next(iter(kinds), None),
            "goal": _GOALS.get(definition.goal),
        }
        known = {} if definition.control.overwrite else self._values["definitions"].get(name, {})
        self._set("definitions", [name], known | {f: v for f, v in given.items() if v}, stamp)

    def store(self, time: str) -> None:
        config = self._values.pop("config", {})
        stamps = self._stamps.pop("config", {})
        self._run.add_config(config)  # which takes out credentials
        self._run.add_section("config", None, _listed(stamps))
        summary, stamps = self._values.pop("summary", {}), self._stamps.pop("summary", {})
        self._run.add_section("summary", summary, _listed(stamps))
        changes = [
            (stamp.log_id, {**change, "section": section, "clock": stamp.microseconds})
            for section, stamps in self._stamps.items()
            for key, stamp in stamps.items()
            for change in self._changes(section, key)
        ]
        if count := len(changes):
            log_ids, payloads = zip(*changes, strict=True)
            self._run.add_records("change", log_ids, [0] * count, [time] * count, payloads)

    def _changes(self, section: str, key: str) -> Iterator[dict[str, Any]]:
        value = self._values[section].get(key, _ABSENT)
        yield {"set": {}, "unset": [key]} if value is _ABSENT else {"set": {key: value}}
        if section == "definitions":  # as with `define_metric`, they hold for the whole project
            fields = {project_key(key, field): each for field, each in value.items()}
            yield {"set": fields, "project_wide": True}

    def _set(self, section: str, path: Sequence[str], value: Any, stamp: Stamp) -> None:
        if section in ("config", "summary") and path[0] in _CLIENTS_KEYS:
            return
        if value is _ABSENT:
            values.remove(self._values[section], path)
        else:
            values.check_depth(path, value)
            values.put(self._values[section], path, value)
        self._stamps[section][path[0]] = stamp


def _is_derived(value: Any, logged: Any, path: Sequence[str]) -> bool:
    """Tell whether a value is the last that was logged there, or such as its `{"min": ...}`."""
    for key in path:
        if type(logged) is not dict or (logged := logged.get(key, _ABSENT)) is _ABSENT:
            return False
    if type(value) is dict and value.keys() <= _REDUCTIONS:
        return True
    return json.dumps(value, sort_keys=True) == json.dumps(logged, sort_keys=True)


def _listed(stamps: dict[str, Stamp]) -> str:
    return json.dumps([[*stamp, [key]] for key, stamp in stamps.items()])
