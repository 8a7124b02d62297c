"""`stepwell doctor`."""

import click

from stepwell.cli.options import folder_option, json_option
from stepwell.cli.output import print_json
from stepwell.features.housekeeping.health import examine
from stepwell.kernel.errors import not_found
from stepwell.kernel.notices import notify
from stepwell.kernel.storage.location import Location, data_folder, project_names
from stepwell.terminal import print_table


@click.command()
@folder_option
@click.option("--project", "-p", help="The project's name. [default: all]")
@json_option
def doctor(project: str | None, as_json: bool) -> int:
    """Check projects' files and say what to do. Exits with 1 if something is wrong."""
    folder = data_folder()
    names = project_names(folder)
    if project is not None and project not in names:
        raise not_found("project", project, names, str(folder))
    columns = ("project", "check", "found", "advice")
    rows = [
        (name, *finding)
        for name in (names if project is None else [project])
        for finding in examine(Location(folder, name))
    ]
    healthy = not any(row[-1] for row in rows)
    if as_json:
        findings = [dict(zip(columns, row, strict=True)) for row in rows]
        print_json({"folder": str(folder), "healthy": healthy, "findings": findings})
    else:
        print_table(columns, rows)
        notify(f"{'Nothing is wrong' if healthy else 'Something needs attention'} in {folder}.")
    return 0 if healthy else 1
