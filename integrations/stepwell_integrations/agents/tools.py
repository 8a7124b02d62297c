"""What an agent can ask. The signatures and docstrings are what it reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

import stepwell
from stepwell.plugin_api.deciding import doubt_on_runs
from stepwell_integrations.server.limited_sql import limited_query

Answer = dict[str, Any]
Limit = Annotated[int, Field(ge=1, le=1000)]
Goal = Literal["min", "max"]
Which = Literal["last", "best", "min", "max", "mean", "first"]

_TABLE = stepwell.Table.TYPE
_SQL_BYTES = 1 << 20


class Tools:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def projects(self) -> Answer:
        """List the projects."""
        return {"projects": stepwell.project_names(self._folder)}

    def runs(
        self,
        project: str,
        status: str | None = None,
        group: str | None = None,
        tag: str | None = None,
        config: dict[str, Any] | None = None,
        limit: Limit = 50,
        offset: Annotated[int, Field(ge=0)] = 0,
    ) -> Answer:
        """List runs, newest first.

        `status` is running, finished, stopped, failed, crashed or diverged.
        """
        found = self._open(project).runs(status, group, tag, config)[::-1]
        return {"total": len(found), "runs": list(map(_about, found[offset : offset + limit]))}

    def run(self, project: str, run: str) -> Answer:
        """Give a run's config, each metric's summary value, its alerts, and why it failed."""
        opened = self._open(project)
        found = opened.run(run)
        more = "error notes parent_id fork_step last_step diverged config"
        alerts = [alert._asdict() for _, alert in opened.alerts(found)]
        return (
            _about(found)
            | {name: getattr(found, name) for name in more.split()}
            | {"summary": _without_contents(found.summary), "alerts": alerts}
        )

    def leaderboard(
        self,
        project: str,
        metric: str,
        goal: Goal | None = None,
        value: Which | None = None,
        group_by: Sequence[str] = (),
        status: str | None = None,
        limit: Limit = 20,
    ) -> Answer:
        """Rank runs by a metric or an expression such as `exp({loss})`, best first.

        With `group_by` config keys, rank the means over seeds, each with its 95% interval.
        Ranks are null if it is not known whether lower or higher is better: pass `goal`.
        A run that died or was pruned counts with what it had reached, unless `status` is finished.
        """
        opened = self._open(project)
        board = opened.top(metric, opened.runs(status), goal, value, group_by)
        lines = [
            {name: getattr(each, name) for name in ("rank", "status", "value")}
            | (
                {
                    "group": each.group,
                    "runs": each.counted,
                    "std": each.std,
                    "interval": each.interval,
                }
                if group_by
                else {"run": each.runs[0].name, "run_id": each.runs[0].id, "step": each.step}
            )
            for each in board[:limit]
        ]
        has_rival = group_by and len(board) > 1 and board[1].rank is not None
        is_clear = board[0].differs_from(board[1]) if has_rival else None
        return {"total": len(board), "leader_is_clear": is_clear, "lines": lines} | (
            {"doubt": doubt} if (doubt := doubt_on_runs(board)) else {}
        )

    def importance(self, project: str, metric: str, goal: Goal | None = None) -> Answer:
        """Tell which settings go with a metric by more than chance."""
        found = self._open(project).importance(metric, goal=goal)
        return {"settings": [each._asdict() for each in found]}

    def curve(
        self,
        project: str,
        run: str,
        metric: str,
        first_step: int | None = None,
        last_step: int | None = None,
        max_points: Annotated[int, Field(ge=8, le=1000)] = 100,
    ) -> Answer:
        """Give a metric's steps and values. Thinning keeps the extremes and the first NaN."""
        opened = self._open(project)
        try:
            found = opened.series(run, metric, max_points, (first_step, last_step))
        except stepwell.NotFoundError:
            if opened.run(run).summary.get(f"{metric}/_type") == _TABLE:
                raise stepwell.UsageError(_table_hint(metric)) from None
            raise
        return found.select(["step", "value"]).to_pydict()  # type: ignore[no-any-return]

    def anomalies(
        self,
        project: str,
        run: str,
        metrics: list[str] | None = None,
        from_step: int | None = None,
        limit: Limit = 20,
    ) -> Answer:
        """Find what broke first: where each metric left its baseline. `metrics` may be globs."""
        found = self._open(project).anomalies(run, metrics, from_step=from_step)
        return {"total": len(found), "anomalies": [each._asdict() for each in found[:limit]]}

    def output(
        self, project: str, run: str, search: str | None = None, last: Limit = 100
    ) -> Answer:
        """Give the last lines that a run printed, or the last that hold `search`."""
        page = self._open(project).console_page(run, search=search, last=last)
        return {"earlier_lines": page.skipped, "lines": page.lines + page.unfinished}

    def diff(self, project: str, a: str, b: str) -> Answer:
        """Tell how two runs' commands, configs, packages and code differ."""
        return dict(self._open(project).diff(a, b))

    def sql(self, project: str, query: str, limit: Limit = 100) -> Answer:
        """Run one read-only SQLite statement. `cut` says that there are more rows.

        The view `scalars(run_id, run_name, key, step, timestamp, value)` has a row per logged
        number, and `configs(run_id, run_name, config)` each run's config as JSON. A logged table
        is the view `"tables/KEY"`, with `run_id`, `run_name`, `step` and its own columns.
        """
        return limited_query(self._open(project), query, limit, _SQL_BYTES)

    def _open(self, project: str) -> stepwell.Project:
        return stepwell.Project(project, self._folder)


def _without_contents(summary: Mapping[str, Any]) -> Answer:
    """Say where a table is to be read. Its rows would crowd out the metrics."""
    tables = {
        key.removesuffix("/_type")
        for key, value in summary.items()
        if key.endswith("/_type") and value == _TABLE
    }
    plain = {key: value for key, value in summary.items() if key.rpartition("/")[0] not in tables}
    return plain | {key: _table_hint(key) for key in sorted(tables)}


def _table_hint(key: str) -> str:
    return f'A table. Read the view "tables/{key}" with `sql`.'


def _about(run: stepwell.RunView) -> Answer:
    names = ("id", "name", "status", "group", "tags", "created_at")
    return {name: getattr(run, name) for name in names}
