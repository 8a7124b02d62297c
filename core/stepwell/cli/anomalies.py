"""`stepwell anomalies`."""

import click

from stepwell.api.answers import THRESHOLD
from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.cli.output import print_json
from stepwell.kernel.notices import notify
from stepwell.reading.views import RunView
from stepwell.terminal import print_table, rounded


@click.command()
@options.project_option
@options.run_option(required=False)
@click.option("--metric", "-m", "keys", multiple=True, help="A key or a glob. [default: all]")
@click.option(
    "--threshold",
    type=float,
    default=THRESHOLD,
    show_default=True,
    help="How many times its noise a key must move.",
)
@click.option("--from-step", type=int, metavar="STEP", help="Leave out what came before.")
@click.option(
    "--limit", "-n", type=click.IntRange(0), help="0 for all. [default: 20; with --json, all]"
)
@options.json_option
def anomalies(
    project: Project,
    run: RunView | None,
    keys: tuple[str, ...],
    threshold: float,
    from_step: int | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Which metrics left their baselines, the earliest first.

    Without --run, it looks at the latest run.
    """
    if run is None:
        run = options.latest_run(project)
        notify(f"Looking at the latest run, {run.name!r}.")
    found = project.anomalies(run, keys or None, threshold, from_step)
    shown = found[: 20 if limit is None and not as_json else limit or None]
    if as_json:
        asked = {"project": project.name, "run": run.name, "threshold": threshold}
        print_json({**asked, "total": len(found), "anomalies": [each._asdict() for each in shown]})
    elif found:
        print_table(found[0]._fields, ([*map(rounded, each)] for each in shown))
    else:
        notify("No metric left its baseline.")
    if more := len(found) - len(shown):
        notify(f"{more:,} more. See --limit.")
