"""The calls that only read. Their names, arguments and replies are Trackio's, but for ours."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import Any

import stepwell
from stepwell import NotFoundError, Project, QueryError, RunView, UsageError
from stepwell.plugin_api.remotes import find_run
from stepwell_integrations.protocol.questions import QUESTIONS
from stepwell_integrations.remote.client import literal
from stepwell_integrations.server.limited_sql import limited_query

Call = Callable[..., Any]

QUERY_ROWS = 100_000
QUERY_BYTES = 64 << 20
_SAMPLED_ROWS = 3000


def stepwell_read(folder: Path, project: str, question: str, arguments: dict[str, Any]) -> str:
    """As text, in Python's JSON, which keeps NaN."""
    if question not in QUESTIONS:
        raise UsageError(f"This server cannot answer {question!r}. Upgrade its Stepwell.")
    return json.dumps(QUESTIONS[question](Project(project, folder), **arguments))


def stepwell_find_run(folder: Path, project: str, id: str | None, name: str | None) -> str:
    """Say where a run stands, for resuming it. As text, which keeps long integers."""
    return json.dumps(find_run(folder, project, id, name))


def query_project(folder: Path, project: str, query: str) -> dict[str, Any]:
    found = limited_query(Project(project, folder), query, QUERY_ROWS, QUERY_BYTES)
    if found["cut"]:
        raise QueryError(
            f"A server returns up to {QUERY_ROWS:,} rows and {QUERY_BYTES >> 20} MB. Add a LIMIT."
        )
    columns = found["columns"]
    rows = [dict(zip(columns, row, strict=True)) for row in found["rows"]]
    asked = {"project": project, "query": query}
    return {**asked, "columns": columns, "rows": rows, "row_count": len(rows)}


def _or_else(nothing: Any) -> Callable[[Call], Call]:
    """Trackio answers for a project or run that does not exist as for an empty one."""

    def decorate(call: Call) -> Call:
        @wraps(call)
        def lenient(*positional: Any, **named: Any) -> Any:
            with suppress(NotFoundError):
                return call(*positional, **named)
            return nothing

        return lenient

    return decorate


def get_all_projects(folder: Path) -> list[str]:
    return stepwell.project_names(folder)


def _record(run: RunView) -> dict[str, Any]:
    return {"id": run.id, "name": run.name, "created_at": run.created_at, "status": run.status}


@_or_else([])
def get_runs_for_project(folder: Path, project: str) -> list[dict[str, Any]]:
    return list(map(_record, Project(project, folder).runs()))


def get_project_summary(folder: Path, project: str) -> dict[str, Any]:
    runs = Project(project, folder).runs()
    last = max((run.last_step for run in runs if run.last_step is not None), default=None)
    records = list(map(_record, runs))
    return {"project": project, "num_runs": len(runs), "runs": records, "last_activity": last}


@_or_else({})
def get_run_configs(folder: Path, project: str) -> dict[str, Any]:
    runs = Project(project, folder).runs()
    return {run.id: {**run.config, "_Group": run.group} for run in runs}


def get_run_summary(
    folder: Path, project: str, run: Any = None, run_id: Any = None
) -> dict[str, Any]:
    summary = {"project": project, "run": run, "run_id": run_id}
    with suppress(NotFoundError):
        found = (opened := Project(project, folder)).run(run_id or run)
        summary |= {"run": found.name, "run_id": found.id, "metrics": sorted(opened.keys(found))}
        extent = {"num_logs": found.row_count, "last_step": found.last_step}
        return {**summary, **extent, "config": found.config, "status": found.status}
    return {**summary, "metrics": [], "num_logs": 0, "last_step": None, "config": None}


@_or_else([])
def get_metrics_for_run(folder: Path, project: str, run: Any = None, run_id: Any = None) -> Any:
    return sorted(Project(project, folder).keys(run_id or run))


@_or_else([])
def get_system_metrics_for_run(
    folder: Path, project: str, run: Any = None, run_id: Any = None
) -> Any:
    return sorted(Project(project, folder).keys(run_id or run, system=True))


@_or_else([])
def get_metric_values(
    folder: Path,
    project: str,
    run: str | None,
    metric_name: str,
    step: int | None = None,
    around_step: int | None = None,
    at_time: str | None = None,
    window: int | None = None,
    run_id: str | None = None,
) -> Any:
    near = (step, around_step, at_time, window)
    return _points(Project(project, folder), run_id or run, metric_name, *near).get(metric_name, [])


@_or_else({})
def get_snapshot(
    folder: Path,
    project: str,
    run: str | None = None,
    run_id: str | None = None,
    step: int | None = None,
    around_step: int | None = None,
    at_time: str | None = None,
    window: int | None = None,
) -> dict[str, Any]:
    near = (step, around_step, at_time, window)
    found = _points(Project(project, folder), run_id or run, None, *near)
    return {key: points for key, points in found.items() if points}


def _points(
    project: Project, run: Any, key: Any, step: Any, around: Any, at_time: Any, window: Any
) -> dict[str, list[dict[str, Any]]]:
    window = 10 if window is None else window
    if step is not None or around is not None:
        steps = (around - window, around + window) if step is None else (step, step)
        return project.points(run, key, steps)
    found = project.points(run, key)
    if at_time is None:
        return found
    time, near = _time(at_time), timedelta(seconds=window)
    return {
        key: [point for point in points if abs(_time(point["timestamp"]) - time) <= near]
        for key, points in found.items()
    }


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@_or_else([])
def get_logs(
    folder: Path, project: str, run: Any = None, run_id: Any = None
) -> list[dict[str, Any]]:
    return _sampled(Project(project, folder), run_id or run, "metrics", "timestamp, step")


@_or_else([])
def get_system_logs(folder: Path, project: str, run: Any = None, run_id: Any = None) -> Any:
    return _sampled(Project(project, folder), run_id or run, "system_metrics", "timestamp")


def _sampled(project: Project, run: str, table: str, columns: str) -> list[dict[str, Any]]:
    """Evenly spaced rows, the last one, and all that hold media or reports."""
    found = project.run(run)
    sql = f"""SELECT metrics, {columns} FROM (
            SELECT id, row_number() OVER (ORDER BY id) - 1 AS place, count(*) OVER () AS total
            FROM {table} WHERE run_name = {literal(found.name)} AND run_id = {literal(found.id)}
        ) JOIN {table} USING (id)
        WHERE place % ((total - 1) / {_SAMPLED_ROWS} + 1) = 0 OR place = total - 1
            OR instr(metrics, '"_type"') ORDER BY id"""
    with project.query_rows(sql) as (names, rows):
        return [json.loads(row[0]) | dict(zip(names[1:], row[1:], strict=True)) for row in rows]


@_or_else([])
def get_alerts(
    folder: Path,
    project: str,
    run: str | None = None,
    run_id: str | None = None,
    level: str | None = None,
    since: str | None = None,
) -> list[dict[str, Any]]:
    fields = ("timestamp", "title", "text", "level", "step")
    return [
        {"run": source.name, **{name: getattr(alert, name) for name in fields}}
        for source, alert in reversed(Project(project, folder).alerts(run_id or run))
        if level in (None, alert.level) and (not since or _time(alert.timestamp) > _time(since))
    ]


@_or_else([])
def get_traces(
    folder: Path,
    project: str,
    run: str | None = None,
    run_id: str | None = None,
    search: str | None = None,
    sort: str | None = None,
    limit: int | None = None,
    offset: int | None = 0,
    step: int | None = None,
) -> list[dict[str, Any]]:
    choice = {"sort": sort or "request_time_desc", "limit": limit, "offset": offset or 0}
    return Project(project, folder).traces(run_id or run, search=search, step=step, **choice)


@_or_else([])
def get_artifacts(folder: Path, project: str) -> list[dict[str, Any]]:
    return Project(project, folder).artifacts()


@_or_else(None)
def get_artifact_manifest(
    folder: Path, project: str, name: str, spec: str | None = None
) -> dict[str, Any]:
    return Project(project, folder).artifact(f"{name}:{spec}" if spec else name).facts


@_or_else([])
def get_project_files(folder: Path, project: str) -> list[dict[str, Any]]:
    """Each `path` is for `GET /file`."""
    root = folder / "media" / Project(project, folder).name / "files"
    files = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
    return [
        {"name": name, "path": f"{project}/files/{name}", "size": path.stat().st_size}
        for name, path in sorted(files.items())
    ]


CALLS = (
    stepwell_find_run,
    *(stepwell_read, query_project, get_all_projects, get_runs_for_project, get_project_summary),
    *(get_run_configs, get_run_summary, get_metrics_for_run, get_system_metrics_for_run),
    *(get_metric_values, get_snapshot, get_logs, get_system_logs, get_alerts, get_traces),
    *(get_artifacts, get_artifact_manifest, get_project_files),
)
