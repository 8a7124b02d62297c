"""`stepwell list reports` and `stepwell get report`. A report is a logged `Markdown`."""

import click

from stepwell.api.project import Project
from stepwell.cli.options import any_project_option, json_option, run_option
from stepwell.cli.output import print_json
from stepwell.cli.several import Listing, listing_options
from stepwell.kernel.errors import not_found
from stepwell.kernel.notices import printable
from stepwell.reading.views import RunView


@click.command("reports")
@listing_options
def list_reports(project: Project, run: RunView | None) -> Listing:
    """The Markdown reports of a run, or of all runs."""
    reports = project.reports(run)
    columns = ("run", "report", "step", "timestamp")
    rows = ([report[column] for column in columns] for report in reports)
    return Listing({"run": run and run.name, "reports": reports}, columns, rows)


@click.command("report")
@any_project_option
@run_option()
@click.option("--report", "key", required=True, help="The key that it was logged under.")
@json_option
def get_report(project: Project, run: RunView, key: str, as_json: bool) -> None:
    """The text of a Markdown report, at each step that logged it."""
    reports = project.reports(run)
    values = [report for report in reports if report["report"] == key]
    if not values:
        raise not_found("report", key, (each["report"] for each in reports), f"run {run.name!r}")
    if as_json:
        print_json({"project": project.name, "run": run.name, "report": key, "values": values})
        return
    for value in values:
        if len(values) > 1:
            click.echo(f"<!-- step {value['step']} -->")
        for line in value["content"].splitlines():
            click.echo("\t".join(map(printable, line.split("\t"))))
