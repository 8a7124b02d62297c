"""Stored runs as users see them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import decode, leaves
from stepwell.kernel.records.model import Status
from stepwell.kernel.state import runs
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.source import Source
from stepwell.reading.summaries import MetricStats, RunSummary, summaries_of

DIVERGED = "diverged"
STATUSES = (*map(str, Status), DIVERGED)


class _Listing:
    """Runs that were listed together, and are summarised together when the first is asked."""

    def __init__(self, source: Source, stored: Sequence[StoredRun]) -> None:
        self.source = source
        self._stored = stored

    @cached_property
    def summaries(self) -> dict[str, RunSummary]:
        with self.source.open() as reading:
            return summaries_of(reading.metrics(), self._stored)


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
        and (not settings or settings.items() <= dict(leaves(run.config)).items())
    ]
    views = views_of(source, found)
    return [run for run in views if statuses is None or run.status in statuses or run.diverged]


def views_of(source: Source, stored: Sequence[StoredRun]) -> list["RunView"]:
    listing = _Listing(source, stored)
    return [RunView(listing, run) for run in stored]


class RunView:
    """A stored run, as it was when listed. Its values are read when first asked for."""

    def __init__(self, listing: _Listing, stored: StoredRun) -> None:
        self._listing = listing
        self._stored = stored
        self.id = stored.id
        self.name = stored.name
        self.status = stored.status
        self.config = stored.config
        self.group = stored.group
        self.tags = stored.tags
        self.parent_id = stored.parent_id
        self.created_at = stored.created_at
        self.attempts = stored.attempts
        self.error = stored.attempts[-1].error if stored.attempts else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The last value of each key, and what was set on `run.summary`."""
        last = {key: stats.last for key in self._brief.encoded if (stats := self.stats(key))}
        return {**last, **self._stored.chosen_summary}

    def stats(self, key: str) -> MetricStats | None:
        """The last, lowest and highest value of a key, and their steps. None if never logged."""
        return self._brief.stats(key)

    def last(self, key: str) -> Any:
        """One value of `summary`, which may be nested in what was set there; else None."""
        if key in (chosen := dict(leaves(self._stored.chosen_summary))):
            return chosen[key]
        return stats.last if (stats := self.stats(key)) else None

    @cached_property
    def diverged(self) -> bool:
        """Whether a loss ended on NaN or an infinity."""
        return self._brief.diverged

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
        return dict(decode(row[0])) if row else {}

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
