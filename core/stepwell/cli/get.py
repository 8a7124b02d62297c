"""`stepwell get`."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import click

from stepwell.api.project import Project
from stepwell.cli import listing
from stepwell.cli.options import Command, any_project_option, json_option, run_option
from stepwell.cli.output import print_json
from stepwell.features.media.rich_values import named_by_kind, whole_keys, whole_points
from stepwell.kernel.errors import NotFoundError, not_found
from stepwell.kernel.records.decoding import leaves
from stepwell.kernel.records.model import parse_time
from stepwell.reading.causes import ago, cause_of
from stepwell.reading.views import RunView
from stepwell.terminal import print_table

group = click.Group("get", [listing.alerts], help="Show a project, a run or its values.")


@group.command("project")
@any_project_option
@json_option
def get_project(project: Project, as_json: bool) -> None:
    """A project's runs, and how far each got."""
    fields = (*listing.RUN_FIELDS, "last_step")
    runs = [{field: getattr(run, field) for field in fields} for run in project.runs()]
    if as_json:
        last = max((run["last_step"] for run in runs if run["last_step"] is not None), default=None)
        print_json(
            {"project": project.name, "num_runs": len(runs), "runs": runs, "last_activity": last}
        )
    else:
        print_table(fields, listing.run_rows(runs))


@group.command("run")
@any_project_option
@run_option()
@json_option
def get_run(project: Project, run: RunView, as_json: bool) -> None:
    """A run's status, notes, parent, config and summary."""
    summary = run.summary  # first, since the counts then come with it
    facts = {
        "project": project.name,
        "run": run.name,
        "run_id": run.id,
        "status": run.status,
        "created_at": run.created_at,
        "group": run.group,
        "tags": run.tags,
        "notes": run.notes,
        "parent": _name_of_parent(project, run),
        "parent_id": run.parent_id,
        "fork_step": run.fork_step,
        "attempts": len(run.attempts),
        "num_logs": run.row_count,
        "last_step": run.last_step,
        "last_row_at": project.last_row_times([run]).get(run.id),
        "config": run.config,
        "summary": summary,
        "cause": cause_of(run.error, run.status),
        "error": run.error,
    }
    if as_json:
        more = {"metrics": sorted(whole_keys(project.keys(run))), "provenance": run.provenance}
        print_json({**facts, "diverged": run.diverged, **more})
    else:
        facts["summary"] = named_by_kind(summary)
        if facts["cause"] == run.error:
            del facts["error"]
        given = {name: value for name, value in facts.items() if value not in (None, (), {})}
        if last_row := given.get("last_row_at"):
            given["last_row_at"] = f"{last_row} ({ago(str(last_row))})"
        if run.diverged:
            given["status"] = f"{run.status}, diverged"
        rows = [row for name, value in given.items() for row in leaves({name: value})]
        print_table(["field", "value"], listing.line_by_line(rows), header=False)


def _name_of_parent(project: Project, run: RunView) -> str | None:
    with suppress(NotFoundError):  # it was deleted, or is in another project
        return run.parent_id and project.run(run.parent_id).name
    return None


def _window_options(command: Command) -> Command:
    for option in (
        click.option("--window", default=10, show_default=True, help="Steps or seconds each way."),
        click.option("--at-time", type=parse_time, metavar="TIME", help="Near this ISO time."),
        click.option("--around", type=int, metavar="STEP", help="Near this step."),
        click.option("--step", type=int, help="At this step."),
    ):
        command = option(command)
    return command


def _points(
    project: Project, run: RunView, key: str | None, window: int, **asked: Any
) -> dict[str, list[dict[str, Any]]]:
    reaches = ((asked["step"], 0), (asked["around"], window))
    spans = [(step - reach, step + reach) for step, reach in reaches if step is not None]
    steps = (max(span[0] for span in spans), min(span[1] for span in spans)) if spans else None
    found = whole_points(project.points(run, key, steps))
    if (time := asked["at_time"]) is None:
        return found
    near = timedelta(seconds=window)
    return {
        key: [point for point in points if abs(parse_time(point["timestamp"]) - time) <= near]
        for key, points in found.items()
    }


@group.command("metric")
@any_project_option
@run_option()
@click.option("--metric", "-m", required=True, help="The key. A nested value is a/b.")
@_window_options
@json_option
def get_metric(project: Project, run: RunView, metric: str, as_json: bool, **window: Any) -> None:
    """The values of one metric."""
    found = _points(project, run, metric, **window)
    if (points := found.get(metric)) is None:
        raise not_found("metric", metric, found)
    if as_json:
        print_json({"project": project.name, "run": run.name, "metric": metric, "values": points})
    else:
        print_table(["step", "timestamp", "value"], (list(point.values()) for point in points))


@group.command("snapshot")
@any_project_option
@run_option()
@_window_options
@json_option
def get_snapshot(project: Project, run: RunView, as_json: bool, **window: Any) -> None:
    """Every metric at or near a step or a time."""
    asked = {name: value for name, value in window.items() if value is not None}
    if asked.keys() == {"window"}:
        raise click.UsageError("Give --step, --around or --at-time.")
    found = _points(project, run, None, **window)
    metrics = {key: points for key, points in found.items() if points}
    if as_json:
        print_json({"project": project.name, "run": run.name, "metrics": metrics, **asked})
    else:
        rows = ((key, *point.values()) for key, points in metrics.items() for point in points)
        print_table(["metric", "step", "timestamp", "value"], rows)


@group.command("system-metric")
@any_project_option
@run_option()
@click.option("--metric", "-m", help="The key. [default: all]")
@json_option
def get_system_metric(project: Project, run: RunView, metric: str | None, as_json: bool) -> None:
    """A run's system metrics."""
    found = project.points(run, metric, system=True)
    rows = sorted(
        ((p["timestamp"], key, p["value"]) for key, points in found.items() for p in points),
        key=lambda row: row[0],
    )
    if as_json:
        samples: dict[str, dict[str, Any]] = {}
        for time, key, value in rows:
            samples.setdefault(time, {}).update({key: value, "timestamp": time})
        values = list(samples.values())
        print_json({"project": project.name, "run": run.name, "system_metrics": values})
    else:
        print_table(["timestamp", "metric", "value"], rows)
