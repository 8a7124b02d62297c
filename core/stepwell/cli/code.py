"""`stepwell diff` and `stepwell restore`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from stepwell.api.project import Project
from stepwell.cli.options import json_option, named_run, project_option
from stepwell.cli.output import print_json
from stepwell.kernel.errors import NotFoundError
from stepwell.kernel.notices import notify, printable
from stepwell.terminal import print_table

if TYPE_CHECKING:
    from stepwell.features.code.differences import FileDifference

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_MOST_NAMED = 10


@click.command()
@click.argument("a")
@click.argument("b")
@project_option
@json_option
def diff(project: Project, a: str, b: str, as_json: bool) -> None:
    """How two runs differ in launch, config, packages and code."""
    runs = named_run(project, a), named_run(project, b)
    found = project.diff(*runs)
    if as_json:
        print_json({"project": project.name, "a": runs[0].id, "b": runs[1].id, **found})
        return
    parts = {"launch": found["launch"], "config": found["config"], "package": found["packages"]}
    if rows := [[part, *each.values()] for part, changes in parts.items() for each in changes]:
        print_table(["", "key", a, b], rows)
    for file in found["code"]:
        _print_patch(file)
    for note in found["notes"]:
        notify(note)
    if not (rows or found["code"]):
        notify("No difference was found.")


def _print_patch(file: "FileDifference") -> None:
    path = printable(file["path"])
    old = "/dev/null" if file["change"] == "added" else f"a/{path}"
    new = "/dev/null" if file["change"] == "removed" else f"b/{path}"
    click.secho(f"\n--- {old}\n+++ {new}", bold=True)
    for line in file["patch"].split("\n")[:-1]:
        click.secho(line, fg=_COLOURS.get(line[:1]))


@click.command()
@click.argument("run")
@project_option
@click.option("--to", required=True, metavar="FOLDER", help="A new or empty folder.")
def restore(project: Project, run: str, to: str) -> None:
    """Rebuild a run's source, and print the command that ran it."""
    if (code := project.code(named_run(project, run))) is None:
        raise NotFoundError(f"Run {run!r} has no saved code.")
    command = code.restore(to)
    notify(f"Restored {len(code.files):,} file(s) to {to}.")
    reasons = (f"{path} ({reason})" for path, reason in code.left_out.items())
    _list("Left out", reasons, code.left_out_count)
    _list("With <redacted> in place of a credential", code.redacted, len(code.redacted))
    _list("Edited between the run's start and their copy", code.changed, len(code.changed))
    click.echo(printable(command))


def _list(what: str, names: Iterable[str], count: int) -> None:
    if count:
        more = f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else ""
        notify(f"{what}: {', '.join(list(names)[:_MOST_NAMED])}{more}.")
