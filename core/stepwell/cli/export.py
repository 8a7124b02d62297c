"""`stepwell export`."""

import click

from stepwell.api.project import Project
from stepwell.cli.options import json_option, project_option
from stepwell.cli.output import print_json
from stepwell.terminal import print_table


@click.command()
@project_option
@click.option(
    "--to", required=True, metavar="PLACE", help="A folder, a file, or s3://BUCKET/PREFIX."
)
@click.option(
    "--format", help="Such as static, csv or jsonl. [default: PLACE's ending, or parquet]"
)
@click.option("--run", "-r", "runs", multiple=True, help="Only this run. May be repeated.")
@click.option(
    "--key", "-k", "keys", multiple=True, help="Only this metric, or glob. May be repeated."
)
@click.option(
    "--include",
    multiple=True,
    metavar="console,code,files,launch",
    help="Also these, in a static or HTML export.",
)
@json_option
def export(
    project: Project,
    to: str,
    format: str | None,
    runs: tuple[str, ...],
    keys: tuple[str, ...],
    include: tuple[str, ...],
    as_json: bool,
) -> None:
    """Export a project, also while it is being logged to."""
    files = list(map(str, project.export(to, format, runs or None, keys or None, include)))
    if as_json:
        print_json({"project": project.name, "files": files})
    else:
        print_table(["written"], zip(files), header=False)
