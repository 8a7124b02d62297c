"""The part of `Project` that compares runs: listings, leaderboards and SQL."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stepwell.reading import ranking
from stepwell.reading.query import run_query
from stepwell.reading.source import Source
from stepwell.reading.views import RunView, matching, views_of

if TYPE_CHECKING:
    import pyarrow as pa

RunLike = str | RunView
SomeRuns = Iterable[RunLike] | RunLike
Runs = SomeRuns | None  # None stands for all


class Answers:
    _source: Source

    def runs(
        self,
        status: str | Iterable[str] | None = None,
        group: str | None = None,
        tag: str | Iterable[str] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> list[RunView]:
        """Oldest first. A run must have one of the statuses, every tag and every setting.

        Besides the stored statuses, there is `diverged`.
        """
        with self._source.open() as reading:
            stored = reading.runs
        return matching(self._source, stored, listed(status), group, listed(tag), config)

    def run(self, run: RunLike) -> RunView:
        with self._source.open() as reading:
            return views_of(self._source, [reading.find(run)])[0]

    def top(
        self,
        metric: str,
        runs: Runs = None,
        goal: ranking.Goal | None = None,
        value: ranking.Which = "last",
        group_by: str | Iterable[str] = (),
    ) -> list[ranking.Standing]:
        """Runs, or groups with the same settings, by their `last` or `best` value, best first."""
        with self._source.open() as reading:
            views = views_of(self._source, reading.find_all(runs))
        return ranking.leaderboard(views, metric, goal, value, listed(group_by) or ())

    def query(self, sql: str) -> "pa.Table":
        """The result of one read-only SQL statement."""
        from stepwell.reading.columns.sql_rows import query_table

        with self.query_rows(sql) as (names, rows):
            return query_table(names, rows)

    @contextmanager
    def query_rows(self, sql: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        """As `query`, but streams the column names and rows."""
        with self._source.open(as_stored=True) as reading:
            yield run_query(reading.db, sql)


def listed(names: str | Iterable[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)
