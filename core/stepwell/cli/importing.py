"""`stepwell import`."""

from typing import Any

import click

from stepwell.api.importing import import_runs, installed_importers
from stepwell.cli.options import folder_option, json_option
from stepwell.cli.output import print_json
from stepwell.features.housekeeping.removals import counted
from stepwell.kernel.notices import notify, printable
from stepwell.kernel.state.registry import Receipt

_SHOWN_NOTES = 20
_NOUNS = {
    "runs": "run",
    "metrics": "row",
    "system_metrics": "system row",
    "alerts": "alert",
    "traces": "trace",
    "artifact_versions": "artifact version",
    "files": "file",
}


class _WithOptionsOfImporters(click.Command):
    """Loads plugins only when this command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if __name__ not in ctx.meta:  # click asks several times, and tells options by identity
            ctx.meta[__name__] = {
                name: click.Option(
                    [f"--{name.replace('_', '-')}"], help=text, multiple=name == "run"
                )
                for importer in installed_importers().values()
                for name, text in importer.options.items()
            }
        *own, help_option = super().get_params(ctx)
        return [*own, *ctx.meta[__name__].values(), help_option]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Formats"):
            formatter.write_dl([(n, each.description) for n, each in installed_importers().items()])


@click.command("import", cls=_WithOptionsOfImporters)
@click.argument("path")
@folder_option
@click.option("--project", "-p", required=True, help="The project to add to, or to create.")
@click.option("--format", help="One of the formats below. [default: recognised]")
@click.option("--restore", is_flag=True, help="Also bring back runs that were deleted here.")
@json_option
def import_command(path: str, project: str, as_json: bool, **options: Any) -> None:
    """Add the runs in a file, folder or lake to a project. Repeating it adds only what is new."""
    given = {name: value for name, value in options.items() if value != ()}
    receipt = import_runs(path, project, **given)
    if as_json:
        added = {name: receipt.added[name] for name in _NOUNS}
        print_json(
            {"project": project, "runs": receipt.runs, "added": added, "notes": receipt.notes}
        )
        return
    for note in receipt.notes[:_SHOWN_NOTES]:
        notify(note)
    if (more := len(receipt.notes) - _SHOWN_NOTES) > 0:
        notify(f"And {more:,} more notes. --json prints them all.")
    click.echo(printable(f"Added {_additions(receipt)} to {project}."))


def _additions(receipt: Receipt) -> str:
    counts = ((receipt.added[name], noun) for name, noun in _NOUNS.items())
    return ", ".join(counted(n, noun) for n, noun in counts if n) or "nothing new"
