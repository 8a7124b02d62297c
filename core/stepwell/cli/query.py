"""`stepwell query`."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

import click

from stepwell.api.project import Project
from stepwell.cli.options import json_option, named, projects_option
from stepwell.cli.output import print_csv, print_json_rows
from stepwell.cli.spool import spooled_stdout
from stepwell.kernel.errors import QueryError
from stepwell.reading.query import distinct
from stepwell.terminal import print_table

group = click.Group("query", help="Run read-only SQL.")


@group.command("project")
@projects_option(remote=True)
@click.option("--sql", required=True, help="One SELECT, WITH or schema PRAGMA.")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def query_project(projects: list[Project], sql: str, as_json: bool, as_csv: bool) -> None:
    """Run one read-only statement on a project's database, or on each of several."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    # While a snapshot is open the WAL can only grow, so none waits for whoever reads the output.
    with spooled_stdout(), closing(_header_and_rows(projects, sql)) as rows:
        columns = next(rows)
        if as_json:
            print_json_rows({**named(projects), "query": sql, "columns": columns}, columns, rows)
        elif as_csv:
            print_csv(columns, rows)
        else:
            print_table(columns, rows)


def _header_and_rows(projects: list[Project], sql: str) -> Generator[Sequence[Any], None, None]:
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
