"""`stepwell logs`."""

import sys
import time
from contextlib import suppress
from typing import Any

import click

from stepwell.api.project import Project
from stepwell.cli.options import any_project_option, json_option, run_option
from stepwell.cli.output import print_json
from stepwell.kernel.errors import BusyError
from stepwell.kernel.notices import notify
from stepwell.reading.views import RunView

_INTERVAL = 0.5


@click.command()
@any_project_option
@run_option()
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the run ends.")
@click.option("--search", metavar="TEXT", help="Only lines with this text, in either case.")
@click.option("--last", "-n", type=click.IntRange(0), help="Only this many lines from the end.")
@json_option
def logs(
    project: Project,
    run: RunView,
    follow: bool,
    search: str | None,
    last: int | None,
    as_json: bool,
) -> None:
    """What a run printed."""
    from stepwell.features.console.reading import ConsolePage

    def read(**choice: Any) -> ConsolePage:
        return ConsolePage._make(project.console_page(run.id, search=search, **choice))

    if follow and as_json:
        raise click.UsageError("--follow prints text, so it does not go with --json.")
    page = read(last=last)
    if as_json:
        print_json(
            {"project": project.name, "run": run.name, "lines": page.lines + page.unfinished}
        )
        return
    if not (page.after or page.unfinished or (follow and page.is_live)):
        notify(f"Run {run.name!r} has no captured output.")
    while follow and page.is_live:
        _print(page.lines)
        page = page._replace(lines=[])
        time.sleep(_INTERVAL)
        with suppress(BusyError):
            page = read(after=page.after)
    _print(page.lines + page.unfinished)


def _print(lines: list[str]) -> None:
    from stepwell.features.console.screen import harmless

    sys.stdout.write(harmless("".join(f"{line}\n" for line in lines)))  # a server may send anything
    sys.stdout.flush()
