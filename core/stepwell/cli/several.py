"""Makes one answer of what a `list` command finds in each of several projects."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

from stepwell.api.project import Project
from stepwell.cli.options import Command, json_option, named, named_run, projects_option
from stepwell.cli.output import print_json
from stepwell.kernel.errors import NotFoundError
from stepwell.reading.views import RunView
from stepwell.terminal import print_table


class Listing(NamedTuple):
    """What one project has: as fields of JSON, and as a table."""

    fields: dict[str, Any]
    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]
    header: bool = True


def listing_options(command: Callable[..., Listing]) -> Command:
    """Adds `--project`, `--run` and `--json`, and prints what the command finds in each."""

    @projects_option(remote=True)
    @click.option("--run", "-r", help="The run's name or id.")
    @json_option
    @wraps(command)
    def for_each(projects: list[Project], run: str | None, as_json: bool, **options: Any) -> None:
        runs = dict.fromkeys(projects) if run is None else _runs_named(projects, run)
        found = {project: command(project, own, **options) for project, own in runs.items()}
        print_listings(projects, found, as_json)

    return for_each


def _runs_named(projects: list[Project], name: str) -> dict[Project, RunView]:
    """Find the run in those projects that have it."""
    runs, errors = {}, []
    for project in projects:
        try:
            runs[project] = named_run(project, name)
        except NotFoundError as error:
            errors.append(error)
    if not runs:
        raise errors[0]
    return runs


def print_listings(
    projects: Sequence[Project], listings: Mapping[Project, Listing], as_json: bool
) -> None:
    """Print one project's listing as it is. Of several, each row and record names its project."""
    first = next(iter(listings.values()))
    if len(projects) > 1:
        rows = ((p.name, *row) for p, listing in listings.items() for row in listing.rows)
        first = Listing(_joined(listings), ["project", *first.columns], rows, first.header)
    if as_json:
        print_json(named(projects) | first.fields)
    else:
        print_table(first.columns, first.rows, first.header)


def _joined(listings: Mapping[Project, Listing]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for project, listing in listings.items():
        for name, value in listing.fields.items():
            if isinstance(value, list):
                items = ({"project": project.name} | x if type(x) is dict else x for x in value)
                joined.setdefault(name, []).extend(items)
            else:
                joined.setdefault(name, value)
    return joined
