"""The part of the catalog that describes keys. There can be thousands, so it is seldom remade."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import stepwell

TYPE = "/_type"  # a rich value is stored as a dict, and so read as several keys
_KINDS = {"trackio.histogram": "histogram", "trackio.table": "table", "trackio.markdown": "report"}
_MAIN = re.compile(r"(?:^|[/_. -])(?:loss|rewards?|rew|return)(?:[/_.]mean)?$", re.IGNORECASE)
_MAX_LEADING = 200

Sections = dict[str, dict[str, Any]]


class RunKeys(NamedTuple):
    """All that decides how a run's keys are shown. Most runs are equal in this."""

    logged: Any  # the reader gives runs with the same keys the same object
    derived: tuple[str, ...]
    others: tuple[tuple[str, str], ...]  # the kind of each key that has no numbers

    @classmethod
    def of(cls, summary: Any) -> "RunKeys":
        others = []
        for key in summary.odd_keys:
            stats = summary.stats(key, whole=False)
            if key in summary.keys and stats.min is None and not stats.non_finite:
                others.append((key, _KINDS.get(str(stats.last), "media")))
        return cls(summary.keys, tuple(summary.derived_keys), tuple(others))

    def kinds(self) -> dict[str, str]:
        others = dict(self.others)
        rich = {key.removesuffix(TYPE): kind for key, kind in self.others if key.endswith(TYPE)}
        plain = (key for key in self.logged if not rich or key.rpartition("/")[0] not in rich)
        found = dict.fromkeys((*plain, *self.derived), "number")
        found |= {key: "media" for key in others if key in found}
        return found | {key: kind for key, kind in rich.items() if found.get(key) != "number"}


class _Constants:
    """Finds keys that are logged again and again, and whose number no run changes.

    A key that has varied is not looked at again.
    """

    def __init__(self) -> None:
        self._varied: set[str] = set()
        self._unsettled: dict[Any, list[str]] = {}  # by a run's keys

    def among(self, summaries: Iterable[Any]) -> dict[str, bool]:
        repeated = {}
        for summary in summaries:
            keys = self._unsettled.get(summary.keys, summary.keys)
            self._unsettled[summary.keys] = keys = [key for key in keys if key not in self._varied]
            for key in keys:
                stats = summary.stats(key, whole=False)
                if stats.min is None or stats.min != stats.max or stats.non_finite:
                    self._varied.add(key)
                elif stats.values > 1:
                    repeated[key] = True
        return {key: True for key in repeated if key not in self._varied}


class KeyCatalog:
    def __init__(self) -> None:
        self._inputs: object = None
        self._sections: Sections = {}
        self._names: dict[RunKeys, str] = {}
        self._constants = _Constants()

    def read(
        self,
        snapshot: stepwell.ProjectSnapshot,
        metrics: Mapping[str, Any],
        system: Mapping[str, Any],
    ) -> tuple[Sections, dict[str, str]]:
        """Return the sections, which are the same objects until they change, and the name of each
        run's set of keys."""
        own = {run_id: RunKeys.of(summary) for run_id, summary in metrics.items()}
        machine = dict.fromkeys(RunKeys.of(summary) for summary in system.values())
        chosen = {
            key for run in snapshot.runs for key in snapshot.standing_summary(run, metrics[run.id])
        }
        declared = repr(snapshot.definitions)
        inputs = dict.fromkeys(own.values()), machine, chosen, declared
        if inputs != self._inputs:
            kinds = {each: each.kinds() for each in inputs[0]}
            self._names = {each: _name_of(keys) for each, keys in kinds.items()}
            keys = _merged(kinds.values())
            self._sections = {
                "keys": keys,
                "keySets": {self._names[each]: sorted(found) for each, found in kinds.items()},
                "systemKeys": _merged(each.kinds() for each in machine),
                **_declared(snapshot, [*keys, *sorted(chosen)]),
            }
            self._inputs, self._constants = inputs, _Constants()
        sections = self._sections | {"constant": self._constants.among(metrics.values())}
        return sections, {run_id: self._names[each] for run_id, each in own.items()}


def _name_of(keys: Iterable[str]) -> str:
    spelling = "\0".join(sorted(keys)).encode(errors="replace")
    return hashlib.blake2b(spelling, digest_size=6).hexdigest()


def _merged(each: Iterable[dict[str, str]]) -> dict[str, str]:
    """Decide how each key is shown. One run with numbers makes it a chart."""
    found: dict[str, str] = {}
    for kinds in each:
        found |= {key: kind for key, kind in kinds.items() if found.get(key) != "number"}
    return dict(sorted(found.items()))


def _declared(snapshot: stepwell.ProjectSnapshot, keys: list[str]) -> Sections:
    definitions = snapshot.definitions
    axes = ((key, definitions.of(key).step_metric) for key in (keys if definitions else ()))
    goals = {key: goal for key in keys if (goal := snapshot.goal(key))}
    return {
        "goals": goals,
        "stepMetrics": {key: axis for key, axis in axes if axis and axis != key},
        "leading": {key: rank for rank, key in enumerate(_leading(snapshot, keys, goals))},
    }


def _leading(
    snapshot: stepwell.ProjectSnapshot, keys: list[str], goals: Mapping[str, str]
) -> list[str]:
    """Choose what is charted first: losses and rewards, declared metrics, and those with a goal."""
    definitions = snapshot.definitions
    main = sorted(filter(_MAIN.search, keys), key=lambda key: len(re.split(r"[/_. -]", key)))
    declared = [
        key
        for key in (keys if definitions else ())
        if (own := definitions.of(key)).goal or own.expr or own.summary not in (None, "none")
    ]
    ordered = dict.fromkeys([*main[:4], *declared, *main, *goals])
    # A test is mostly one value at the end, and no curve.
    return sorted(ordered, key=lambda key: key.lower().startswith("test"))[:_MAX_LEADING]
