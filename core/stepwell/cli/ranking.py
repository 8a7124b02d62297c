"""`stepwell top` and `stepwell compare`."""

import sys
from collections.abc import Sequence
from typing import Any, get_args

import click

from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.cli.output import print_json
from stepwell.cli.paper_tables import Format, paper_table
from stepwell.features.media.rich_values import named_by_kind
from stepwell.kernel.notices import notify
from stepwell.reading.definitions import Goal
from stepwell.reading.divergence import is_non_finite
from stepwell.reading.goals import unknown_goal
from stepwell.reading.ranking import (
    Standing,
    Which,
    doubt_on_leader,
    doubt_on_runs,
    leaderboard,
    measure_of,
)
from stepwell.reading.settings import differing, setting, side_by_side
from stepwell.reading.views import RunView, summary_kind
from stepwell.terminal import columns_that_fit, print_table, rounded

_MAX_SETTING_COLUMNS = 6


@click.command()
@options.projects_option()
@click.option("--metric", "-m", required=True, help="The key, or expression, to rank by.")
@options.goal_option
@options.value_option
@options.group_option
@click.option("--format", type=click.Choice(get_args(Format)), help="Print a table to publish.")
@click.option("--limit", "-n", type=click.IntRange(0), default=20, help="0 for all. [default: 20]")
@options.filter_options
@options.json_option
def top(
    runs: dict[Project, list[RunView]],
    metric: str,
    goal: Goal | None,
    value: Which | None,
    keys: list[str],
    format: Format | None,
    limit: int,
    as_json: bool,
) -> None:
    """Rank runs by a metric, best first."""
    if format and as_json:
        raise click.UsageError("Pass --format or --json, not both.")
    every = [run for own in runs.values() for run in own]
    measure = measure_of(every, metric, goal, value)
    standings = leaderboard(every, measure, keys)
    direction = measure.direction
    if direction.goal is None:
        notify(f"Lowest first, and not ranked. {unknown_goal(metric)}")
    elif direction.source == "name" or measure.declared:
        notify(str(measure))
    shown, doubt = (
        standings[: limit or None],
        (doubt_on_leader if keys else doubt_on_runs)(standings),
    )
    lines = list(map(_group_line, shown)) if keys else _run_lines(shown, list(runs), metric)
    # A run without the metric is often another kind of job, whose every setting differs.
    settings = keys or [*differing([s.runs[0].settings for s in shown if s.value is not None])]
    for line, standing in zip(lines, shown, strict=True):
        own = standing.group or standing.runs[0].settings
        line |= {
            "rank": standing.rank,
            "config": {key: setting(own, key, None) for key in settings},
        }
    if as_json:
        asked = {**options.named(list(runs)), "metric": metric, "value": measure.which}
        asked |= {"goal": direction.goal, "goal_from": direction.source, "total": len(standings)}
        print_json({**asked, "groups" if keys else "runs": lines, "doubt": doubt})
    elif format:
        click.echo(paper_table(shown, metric, format), nl=False)
    else:
        _print_board(lines, metric, keys, settings, several=len(runs) > 1)
    if doubt and not as_json:
        notify(doubt)
    if hidden := standings[len(shown) :]:
        troubled = sum(each.status in ("diverged", "failed", "crashed") for each in hidden)
        notify(f"{len(hidden):,} more, of which {troubled:,} diverged or died. See --limit.")


def _run_lines(
    standings: list[Standing], projects: list[Project], metric: str
) -> list[dict[str, Any]]:
    runs = [each.runs[0] for each in standings]
    trends = {p.name: p.trends(metric, [r for r in runs if r.project == p.name]) for p in projects}
    return [
        {
            "project": run.project,
            "run": run.name,
            "run_id": run.id,
            "status": standing.status,
            "value": standing.value,
            "step": standing.step,
            "trend": trends[run.project][run.id],
        }
        for run, standing in zip(runs, standings, strict=True)
    ]


def _group_line(standing: Standing) -> dict[str, Any]:
    return {
        "status": standing.status,
        "value": standing.value,
        "std": standing.std,
        **dict(zip(("low", "high"), standing.interval or (None, None), strict=True)),
        "runs": len(standing.runs),
        "counted": standing.counted,
        "diverged": standing.diverged,
        "run_ids": [run.id for run in standing.runs],
    }


def _print_board(
    lines: list[dict[str, Any]],
    metric: str,
    keys: list[str],
    settings: Sequence[str],
    several: bool,
) -> None:
    of_groups = ["rank", "status", "value", "std", "low", "high", "runs", "counted", "diverged"]
    if sys.stdout.isatty() and all(line.get("counted") == line.get("runs") for line in lines):
        of_groups.remove("counted")
    of_runs = ["rank", *["project"] * several, "run", "status", "value", "step", "trend"]
    fields = of_groups if keys else of_runs
    shown = keys or settings[:_MAX_SETTING_COLUMNS]
    columns = [metric if field == "value" else field for field in fields]
    rows = [
        [*(rounded(line[f]) for f in fields), *map(line["config"].get, shown)] for line in lines
    ]
    if not keys:
        shown = shown[: max(columns_that_fit([*columns, *shown], rows) - len(columns), 0)]
    print_table([*columns, *shown], (row[: len(columns) + len(shown)] for row in rows))
    if more := len(settings) - len(shown):
        notify(
            f"Settings that differ and are not shown: {more:,}. See --json or `stepwell compare`."
        )


@click.command()
@click.argument("names", metavar="RUN RUN...", nargs=-1, required=True)
@options.project_option
@click.option("--all", "everything", is_flag=True, help="Also the settings that are the same.")
@options.json_option
def compare(project: Project, names: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """The configs and summaries of runs, side by side."""
    if len(names) < 2:
        raise click.UsageError("Name at least two runs.")
    runs = [options.named_run(project, name) for name in names]
    config = (side_by_side if everything else differing)([run.settings for run in runs])
    summaries = [run.summary if as_json else named_by_kind(run.summary) for run in runs]
    metrics = {key: [each.get(key) for each in summaries] for own in summaries for key in own}
    about = [
        {"run": r.name, "run_id": r.id, "status": shown_status(r), "last_step": r.last_step}
        for r in runs
    ]
    if as_json:
        print_json({"project": project.name, "runs": about, "config": config, "metrics": metrics})
        return
    facts = ("status", "last_step")
    rows: list[list[Any]] = [["run", fact, *(each[fact] for each in about)] for fact in facts]
    rows += [["config", key, *values] for key, values in config.items()]
    rows += [["metric", key, *map(rounded, values)] for key, values in metrics.items()]
    if len(runs) == 2:
        rows = [[*row, _change(*metrics[row[1]]) if row[0] == "metric" else None] for row in rows]
    print_table(["", "key", *names, *["change"] * (len(runs) == 2)], rows)
    _name_declared_summaries(runs)


def _name_declared_summaries(runs: Sequence[RunView]) -> None:
    kinds = dict.fromkeys((summary_kind(run, key), key) for run in runs for key in run.summary)
    if declared := [f"{kind} {key!r}" for kind, key in kinds if kind != "last"]:
        more = f" and {len(declared) - 8:,} more" if len(declared) > 8 else ""
        notify(f"As declared, in place of the last value: {', '.join(declared[:8])}{more}.")


def shown_status(run: RunView) -> str:
    return f"{run.status}, diverged" if run.diverged else run.status


def _change(before: Any, after: Any) -> str | None:
    numeric = {type(before), type(after)} <= {int, float}
    return f"{after - before:+.4g}" if numeric and not is_non_finite(after - before) else None
