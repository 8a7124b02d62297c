"""`stepwell query`."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import wraps
from typing import Any

import click

from stepwell.api.project import Project
from stepwell.cli.options import json_option, named, projects_option
from stepwell.cli.output import print_csv, print_json_rows
from stepwell.cli.plugin_commands import GroupWithPlugins
from stepwell.cli.spool import spooled_stdout
from stepwell.kernel.errors import QueryError
from stepwell.reading.query import distinct
from stepwell.terminal import print_table

Rows = Generator[Sequence[Any], None, None]  # the column names, and then the rows

group = GroupWithPlugins("query", help="Run read-only SQL.")


def prints_rows(command: Callable[..., tuple[dict[str, Any], Rows]]) -> Callable[..., None]:
    """Add `--json` and `--csv` to a command, which returns what heads the JSON, and the rows."""

    @json_option
    @click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
    @wraps(command)
    def printing(as_json: bool, as_csv: bool, **options: Any) -> None:
        if as_json and as_csv:
            raise click.UsageError("Choose one of --json and --csv.")
        head, rows = command(**options)
        # While a snapshot is open the WAL can only grow, so none waits for a slow reader.
        with spooled_stdout(), closing(rows):
            columns = next(rows)
            if as_json:
                print_json_rows({**head, "columns": columns}, columns, rows)
            elif as_csv:
                print_csv(columns, rows)
            else:
                print_table(columns, rows)

    return printing


@group.command("project")
@projects_option(remote=True)
@click.option("--sql", required=True, help="One SELECT, WITH or schema PRAGMA.")
@prints_rows
def query_project(projects: list[Project], sql: str) -> tuple[dict[str, Any], Rows]:
    """Run one read-only statement on a project's database, or on each of several."""
    return {**named(projects), "query": sql}, _header_and_rows(projects, sql)


def _header_and_rows(projects: list[Project], sql: str) -> Rows:
    """Yield the column names, and then the rows. Of several projects, each row names its own."""
    first = None
    for project in projects:
        with project.query_rows(sql) as (columns, rows):
            if first is None:
                first = columns
                yield distinct(["project", *columns]) if len(projects) > 1 else columns
            elif columns != first:
                raise QueryError(f"{project.name!r} has other columns. Name those that you want.")
            yield from ((project.name, *row) for row in rows) if len(projects) > 1 else rows
