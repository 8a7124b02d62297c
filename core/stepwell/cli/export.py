"""`stepwell export`."""

import click

from stepwell.cli.options import json_option, project_option
from stepwell.cli.output import print_json
from stepwell.project import Project
from stepwell.terminal import print_table


@click.command()
@project_option
@click.option("--to", required=True, metavar="PLACE", help="The folder to write into.")
@click.option("--format", default="parquet", show_default=True)
@json_option
def export(project: Project, to: str, format: str, as_json: bool) -> None:
    """Export a project, also while it is being logged to."""
    files = list(map(str, project.export(to, format)))
    if as_json:
        print_json({"project": project.name, "format": format, "files": files})
    else:
        print_table(["written"], zip(files), header=False)
