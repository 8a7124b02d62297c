"""The part of `Project` that compares runs: listings, leaderboards, anomalies and SQL."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from numbers import Real
from typing import TYPE_CHECKING, Any

from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.notices import notify
from stepwell.reading import ranking
from stepwell.reading.definitions import Goal
from stepwell.reading.gc_pause import gc_paused
from stepwell.reading.globs import expand
from stepwell.reading.goals import unknown_goal
from stepwell.reading.query import TABLE_VIEWS, run_query
from stepwell.reading.source import Source
from stepwell.reading.summaries import summaries_of
from stepwell.reading.views import RunView, matching, views_of

if TYPE_CHECKING:
    import pyarrow as pa

    from stepwell.reading.anomalies import Anomaly
    from stepwell.reading.importance import Effect

THRESHOLD = 8.0  # for anomalies, in multiples of a curve's noise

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
        if not isinstance(config, Mapping | None):
            raise UsageError(f"config is a dict of settings and values, not {config!r:.60}.")
        with self._source.open() as reading:
            stored = reading.runs
        return matching(self._source, stored, listed(status), group, listed(tag), config)

    def run(self, run: RunLike) -> RunView:
        with self._source.open() as reading:
            return views_of(self._source, [reading.find(run)])[0]

    def runs_table(self, runs: Runs = None, keys: Iterable[str] | None = None) -> "pa.Table":
        """One row a run, with its `config/...` and `summary/...`. `keys` narrows the summary."""
        from stepwell.reading.runs_table import runs_table

        return runs_table(self._views(runs), listed(keys))

    @gc_paused()
    def top(
        self,
        metric: str,
        runs: Runs = None,
        goal: Goal | None = None,
        value: ranking.Which | None = None,
        group_by: str | Iterable[str] = (),
    ) -> list[ranking.Standing]:
        """Rank runs, or groups with the same settings, best first.

        `value` is by default the summary that `define_metric` declared, or else `last`.
        """
        views = self._views(runs)
        measure = ranking.measure_of(views, metric, goal, value)
        standings = ranking.leaderboard(views, measure, listed(group_by) or ())
        if standings and measure.direction.goal is None:
            notify(f"Lowest first, and not ranked. {unknown_goal(metric)}")
        if doubt := ranking.doubt_on_runs(standings):
            notify(doubt)
        return standings

    def importance(
        self,
        metric: str,
        runs: Runs = None,
        goal: Goal | None = None,
        value: ranking.Which | None = None,
    ) -> list["Effect"]:
        """Tell which settings go with a metric by more than chance, the clearest first."""
        from stepwell.reading.importance import effects_on

        views = self._views(runs)
        return effects_on(views, ranking.measure_of(views, metric, goal, value))

    def anomalies(
        self,
        run: RunLike,
        keys: Iterable[str] | None = None,
        threshold: float = THRESHOLD,
        from_step: int | None = None,
    ) -> list["Anomaly"]:
        """Find where each key, or each that a glob matches, first left its baseline.

        The earliest comes first. A key must move by `threshold` times its own noise.
        """
        from stepwell.reading.anomalies import Curve, first_anomalies

        if not (isinstance(threshold, Real) and threshold > 0):
            raise UsageError(f"The threshold must be a number above zero, not {threshold!r}.")
        if not isinstance(from_step, Real | None):
            raise UsageError(f"from_step is a number, not {from_step!r}.")
        with self._source.open() as reading:
            stored = reading.find(run)
            brief = summaries_of(reading.metrics(), [stored])[stored.id]
            if from_step is not None and from_step > (last := brief.last_step or 0):
                raise UsageError(f"Run {stored.name!r} ends at step {last}, before {from_step}.")
            logged = brief.keys
            definitions = reading.metrics().definitions
            known = dict.fromkeys([*logged, *definitions.derived])
            chosen = list(logged) if keys is None else expand(listed(keys) or (), known)
            for key in chosen:
                formula = definitions.formula(key, logged)
                for needed in formula.keys if formula and key not in known else [key]:
                    if needed not in known:
                        raise not_found("metric", needed, known, f"run {stored.name!r}")
            curves = map(Curve._make, reading.numeric_curves(stored, chosen))
            return first_anomalies((curve.since(from_step) for curve in curves), threshold)

    def query(self, sql: str) -> "pa.Table":
        """The result of one read-only SQL statement."""
        from stepwell.reading.columns.sql_rows import query_table

        with self.query_rows(sql) as (names, rows):
            return query_table(names, rows)

    @contextmanager
    def query_rows(self, sql: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        """As `query`, but streams the column names and rows."""
        has_tables = TABLE_VIEWS in sql.lower()
        with self._source.open(as_stored=not has_tables) as reading, ExitStack() as stack:
            if has_tables:
                from stepwell.features.media.table_views import add_views

                add_views(reading, sql, stack)
            yield run_query(reading, sql)

    def _views(self, runs: Runs) -> list[RunView]:
        with self._source.open() as reading:
            return views_of(self._source, reading.find_all(runs))


def one_or_several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def listed(names: str | Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    found = one_or_several(names)
    if wrong := [name for name in found if not isinstance(name, str)]:
        raise UsageError(f"A name or key is text, not {wrong[0]!r:.60}.")
    return found
