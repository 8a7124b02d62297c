"""`stepwell list`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import click

from stepwell.api.project import Project
from stepwell.cli.options import (
    chosen_server,
    filter_options,
    folder_option,
    json_option,
    projects_option,
    space_option,
)
from stepwell.cli.output import print_json
from stepwell.cli.several import Listing, listing_options, print_listings
from stepwell.features.media.rich_values import whole_keys
from stepwell.kernel.hooks.host import installed_plugins
from stepwell.kernel.notices import notify
from stepwell.kernel.records.model import AlertLevel, Status, parse_time
from stepwell.kernel.storage.location import data_folder, project_names, trackio_hint
from stepwell.reading.causes import ago, cause_of
from stepwell.reading.views import RunView
from stepwell.terminal import columns_that_fit, local_time, print_table

group = click.Group("list", help="List projects, runs, metrics, artifacts and more.")

RUN_FIELDS = ("name", "status", "created_at", "group", "id")
_RUN_COLUMNS = (*RUN_FIELDS, "last_row", "cause")


@group.command()
@folder_option
@space_option
@json_option
def projects(as_json: bool) -> None:
    """The projects in the data folder."""
    folder = data_folder()
    server = chosen_server()
    names = server.project_names() if server else project_names(folder)
    if not (names or server):
        notify(f"No projects in {folder}. {trackio_hint(folder) or 'Try `stepwell demo`.'}")
    if as_json:
        print_json({"projects": names})
    elif names:
        print_table(["project"], zip(names), header=False)


@group.command()
@projects_option(remote=True)
@filter_options
@json_option
def runs(runs: dict[Project, list[RunView]], as_json: bool) -> None:
    """A project's runs, oldest first."""
    found = {project: _of_runs(project, own) for project, own in runs.items()}
    if sys.stdout.isatty() and not as_json:
        found = _narrowed(found, needs_ids=any(map(_has_namesakes, runs.values())))
    print_listings(list(runs), found, as_json)


def _has_namesakes(runs: list[RunView]) -> bool:
    return len({run.name for run in runs}) < len(runs)


def _narrowed(found: dict[Project, Listing], needs_ids: bool) -> dict[Project, Listing]:
    """Drop empty columns, and then ids that do not fit: a name that folds cannot be copied."""
    tables = {project: list(listing.rows) for project, listing in found.items()}
    rows = [row for table in tables.values() for row in table]
    shown = [n for n in range(len(_RUN_COLUMNS)) if not rows or any(row[n] for row in rows)]

    def cells(row: Sequence[Any]) -> list[Any]:
        return [row[n] for n in shown]

    fitting = columns_that_fit(cells(_RUN_COLUMNS), list(map(cells, rows)))
    if fitting < len(shown) and not needs_ids:
        shown.remove(_RUN_COLUMNS.index("id"))
    return {
        project: listing._replace(columns=cells(_RUN_COLUMNS), rows=map(cells, tables[project]))
        for project, listing in found.items()
    }


def _of_runs(project: Project, runs: list[RunView]) -> Listing:
    unfinished = [run for run in runs if run.status != Status.FINISHED]
    last_rows = project.last_row_times(unfinished) if unfinished else {}
    details = [
        {field: getattr(run, field) for field in RUN_FIELDS}
        | {"last_row_at": last_rows.get(run.id), "cause": cause_of(run.error, run.status)}
        for run in runs
    ]
    fields = {"runs": [run.name for run in runs], "details": details}
    rows = ([*row, ago(last_row), cause] for *row, last_row, cause in run_rows(details))
    return Listing(fields, _RUN_COLUMNS, rows)


def run_rows(runs: list[dict[str, Any]]) -> Iterator[list[Any]]:
    return (list((run | {"created_at": local_time(run["created_at"])}).values()) for run in runs)


def line_by_line(rows: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
    """Give each further line of a row's last cell, such as a traceback, a row of its own."""
    for *cells, text in rows:
        first, *others = text.rstrip("\n").split("\n") if isinstance(text, str) else [text]
        yield [*cells, first]
        yield from ([*(None for _ in cells), line] for line in others)


def _add_key_listing(name: str, system: bool) -> None:
    @group.command(name, help=f"The {name.replace('-', ' ')} of a run, or of all runs.")
    @listing_options
    def keys(project: Project, run: RunView | None) -> Listing:
        found = sorted(whole_keys(project.keys(run, system)))
        fields = {"run": run and run.name, name.replace("-", "_"): found}
        return Listing(fields, ["metric"], zip(found), header=False)


_add_key_listing("metrics", system=False)
_add_key_listing("system-metrics", system=True)


@group.command()
@listing_options
@click.option("--level", type=click.Choice([*map(str, AlertLevel)], case_sensitive=False))
@click.option("--since", type=parse_time, metavar="TIME", help="Only after this ISO time.")
def alerts(
    project: Project, run: RunView | None, level: str | None, since: datetime | None
) -> Listing:
    """Alerts, newest first."""
    columns = ("timestamp", "run", "level", "step", "title", "text")
    rows = [
        (alert.timestamp, source.name, alert.level, alert.step, alert.title, alert.text)
        for source, alert in reversed(project.alerts(run))
        if level in (None, alert.level) and (not since or parse_time(alert.timestamp) > since)
    ]
    asked = {"run": run and run.name, "level": level, "since": since}
    fields = {**asked, "alerts": [dict(zip(columns, row, strict=True)) for row in rows]}
    shown = ((local_time(time), *rest) for time, *rest in rows)
    return Listing(fields, columns, line_by_line(shown) if sys.stdout.isatty() else shown)


@group.command()
@json_option
def plugins(as_json: bool) -> None:
    """The installed plugins, and those that failed to load."""
    columns = ("name", "status", "hooks", "source", "error")
    rows = [
        (p.name, "failed" if p.error else "loaded", sorted(p.hooks), p.source, p.error)
        for p in installed_plugins()
    ]
    if as_json:
        print_json({"plugins": [dict(zip(columns, row, strict=True)) for row in rows]})
    else:
        print_table(columns, ((*row[:2], " ".join(row[2]), *row[3:]) for row in rows))
