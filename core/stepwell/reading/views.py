"""Stored runs as users see them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import leaves, parse
from stepwell.kernel.records.model import Status
from stepwell.kernel.state import runs
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.definitions import Definition, Definitions, Summary, project_definitions
from stepwell.reading.divergence import DIVERGED, is_non_finite
from stepwell.reading.goals import direction_of
from stepwell.reading.last_values import last_value, standing_summary
from stepwell.reading.settings import has_settings
from stepwell.reading.source import Source
from stepwell.reading.summaries import MetricStats, RunSummary, summaries_of

STATUSES = (*map(str, Status), DIVERGED)
_OF_CURVES = ("first", "mean")


class Value(NamedTuple):
    """What a curve comes to, and the step at which it had that value, if there is one."""

    value: Any
    step: int | None = None


class _Listing:
    """Runs that were listed together, and are summarised together when the first is asked."""

    def __init__(self, source: Source, stored: Sequence[StoredRun]) -> None:
        self.source = source
        self._stored = stored
        self._read_whole: set[str] = set()
        self._of_curves: dict[tuple[str, str], dict[Summary, Value]] = {}

    @cached_property
    def summaries(self) -> dict[str, RunSummary]:
        with self.source.open() as reading:
            return summaries_of(reading.metrics(), self._stored)

    @cached_property
    def definitions(self) -> Definitions:
        with self.source.open() as reading:
            return project_definitions(reading)

    def first_and_mean(self, run: "RunView", key: str) -> dict[Summary, Value]:
        """Give the summaries that take a whole curve. Those likely to be wanted next come too."""
        if key not in self._read_whole:
            likely = (k for k in run._brief.keys if run._declared.of(k).summary in _OF_CURVES)
            self._read_curves([k for k in {key, *likely} if k not in self._read_whole])
        return self._of_curves[run.id, key]

    def _read_curves(self, keys: list[str]) -> None:
        from stepwell.reading.curves import numbers_in

        with self.source.open() as reading:
            for curves in reading.metrics().batches(self._stored):
                for key, by_run in curves.each(keys):
                    for run_id, curve in by_run.items():
                        if numbers := numbers_in(curve):
                            values = numbers.values.to_pylist()
                            self._of_curves[run_id, key] = {
                                "first": Value(values[0], int(curves.steps(numbers)[0])),
                                "mean": Value(sum(values) / len(values)),
                            }
        self._read_whole.update(keys)


def matching(
    source: Source,
    stored: Sequence[StoredRun],
    statuses: Sequence[str] | None,
    group: str | None,
    tags: Sequence[str] | None,
    config: Mapping[str, Any] | None,
) -> list["RunView"]:
    for status in statuses or ():
        if status not in STATUSES:
            raise not_found("status", status, STATUSES)
    settings = dict(leaves(config or {}))
    found = [
        run
        for run in stored
        if (statuses is None or DIVERGED in statuses or run.status in statuses)
        and group in (None, run.group)
        and all(tag in run.tags for tag in tags or ())
        and (not settings or has_settings(dict(leaves(run.config)), settings))
    ]
    views = views_of(source, found)
    return [run for run in views if statuses is None or run.status in statuses or run.diverged]


def definitions_for(runs: Sequence["RunView"]) -> list[Definitions]:
    """Give the definitions of each project that these runs are from."""
    return [listing.definitions for listing in {run._listing: None for run in runs}]


def value_of(run: "RunView", key: str, kind: Summary, declared: bool) -> Value:
    """Give a run's value of this kind, as its summary would have it if `declared`."""
    return run._summarised(key, kind) if declared else run._reduced(key, kind)


def summary_of(run: "RunView", keys: Iterable[str]) -> dict[str, Any]:
    """Give the part of `summary` that has these of its keys."""
    if run._declared:
        return {key: summary_value(run, key) for key in keys}
    stats, assigned = run._brief.stats, run._assigned
    return {key: assigned[key] if key in assigned else (s := stats(key)) and s.last for key in keys}


def summary_value(run: "RunView", key: str) -> Any:
    """Give one value of `summary`, without a look at the other keys."""
    return run._summarised(key, run._declared.of(key).summary or "last").value


def summary_with_earlier(run: "RunView", key: str, declared: Definition, earlier: Any) -> Any:
    """Join a value of `summary` with that of attempts whose rows are elsewhere, if its kind can."""
    kind = declared.summary or "last"
    kind = declared.goal if kind == "best" and declared.goal else run._resolved(key, kind)
    own = run._summarised(key, kind).value
    if key in run._assigned or not {type(own), type(earlier)} <= {int, float}:
        return own
    finite = [each for each in (earlier, own) if not is_non_finite(each)] or [own]
    return {"min": min(finite), "max": max(finite), "first": earlier}.get(kind, own)


def summary_keys(run: "RunView") -> list[str]:
    """List the keys of `summary`, without a look at their values."""
    brief, declared, assigned = run._brief, run._declared, run._assigned
    keys = dict.fromkeys([*brief.keys, *filter(brief.stats, brief.derived_keys), *assigned])
    return [k for k in keys if not declared or k in assigned or declared.of(k).summary != "none"]


def summary_kind(run: "RunView", key: str) -> Summary:
    """Tell which of a key's values `summary` has."""
    declared = run._declared.of(key).summary
    return declared if declared and key not in run._assigned else "last"


def views_of(source: Source, stored: Sequence[StoredRun]) -> list["RunView"]:
    listing = _Listing(source, stored)
    return [RunView(listing, run) for run in stored]


class RunView:
    """A stored run, as it was when listed. Its values are read when first asked for."""

    def __init__(self, listing: _Listing, stored: StoredRun) -> None:
        self._listing = listing
        self._stored = stored
        self._standing: Mapping[str, Any] | None = None
        self.project = listing.source.location.project
        self.id = stored.id
        self.name = stored.name
        self.status = stored.status
        self.config = stored.config
        self.group = stored.group
        self.tags = stored.tags
        self.parent_id = stored.parent_id
        self.created_at = stored.created_at
        self.attempts = stored.attempts
        self.notes = stored.notes
        self.fork_step = stored.fork_step
        self.is_partial = stored.is_partial

    @property
    def error(self) -> str | None:
        """Why it failed or was stopped."""
        return self._stored.error

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Each key's last value, logged or set, or what `define_metric` chose in its place."""
        return summary_of(self, summary_keys(self))

    def stats(self, key: str) -> MetricStats | None:
        """The last, lowest and highest value of a key, and their steps. None if never logged."""
        return self._brief.stats(key)

    def last(self, key: str) -> Any:
        """The latest value that was logged for a key, or set on `run.summary`; else None."""
        return last_value(self._stored, self._brief, key)

    @property
    def diverged(self) -> bool:
        """Whether its main loss ended on NaN or an infinity."""
        return self._brief.diverged

    def _summarised(self, key: str, kind: Summary) -> Value:
        """Give a declared summary, which yields to a value that was set on `run.summary` since."""
        if key in self._assigned:
            return self._reduced(key, "last")
        return self._reduced(key, self._resolved(key, kind))

    def _resolved(self, key: str, kind: Summary) -> Summary:
        if kind != "best":
            return kind
        return direction_of(key, [self._listing.definitions]).goal or "last"

    def _reduced(self, key: str, kind: Summary) -> Value:
        """Reduce a curve to one value. A key without finite numbers has only its last."""
        stats = self.stats(key)
        if stats and stats.min is not None:
            if kind == "min":
                return Value(stats.min, stats.min_step)
            if kind == "max":
                return Value(stats.max, stats.max_step)
            if kind in _OF_CURVES:
                return self._listing.first_and_mean(self, key)[kind]
        if key in (assigned := self._assigned):
            return Value(assigned[key])
        return Value(stats.last, stats.last_step) if stats else Value(None)

    @cached_property
    def _declared(self) -> Definitions:
        return Definitions([self._stored.definitions])

    @property
    def _assigned(self) -> Mapping[str, Any]:
        if self._standing is None:  # `cached_property` would take a lock, for each of many runs
            self._standing = standing_summary(self._stored, self._brief)
        return self._standing

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config, flat: a nested value is under `a/b`."""
        return dict(leaves(self.config))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """How the latest attempt was launched: command, git state, host and packages."""
        query = "SELECT provenance FROM stepwell_attempts WHERE attempt_id = ?"
        attempt = self.attempts[-1].id if self.attempts else None
        with self._listing.source.open() as reading:
            row = reading.db.execute(query, [attempt]).fetchone()
        return dict(parse(row[0])) if row else {}

    @property
    def row_count(self) -> int:
        return self._extent[0]

    @property
    def last_step(self) -> int | None:
        """The highest step logged."""
        return self._extent[1]

    @property
    def _brief(self) -> RunSummary:
        return self._listing.summaries[self.id]

    @cached_property
    def _extent(self) -> tuple[int, int | None]:
        if "summaries" in vars(self._listing):  # quicker, but not worth decoding the rows for
            return self._brief.rows, self._brief.last_step
        with self._listing.source.open() as reading:
            return runs.row_count_and_last_step(reading.db, self._stored)

    def __repr__(self) -> str:
        return f"<RunView {self.name!r}, {self.status}>"
