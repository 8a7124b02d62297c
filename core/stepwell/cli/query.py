"""`stepwell query`."""

import click

from stepwell.api.project import Project
from stepwell.cli.options import any_project_option, json_option
from stepwell.cli.output import print_csv, print_json_rows
from stepwell.terminal import print_table

group = click.Group("query", help="Run read-only SQL.")


@group.command("project")
@any_project_option
@click.option("--sql", required=True, help="One SELECT, WITH or schema PRAGMA.")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def query_project(project: Project, sql: str, as_json: bool, as_csv: bool) -> None:
    """Run one read-only statement on a project's database."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    with project.query_rows(sql) as (columns, rows):
        if as_json:
            asked = {"project": project.name, "query": sql, "columns": columns}
            print_json_rows(asked, columns, rows)
        elif as_csv:
            print_csv(columns, rows)
        else:
            print_table(columns, rows)
