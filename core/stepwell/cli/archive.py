"""`stepwell archive`."""

import shlex

import click

from stepwell.api.project import Project
from stepwell.cli.options import Filters, filters_option, json_option, project_option
from stepwell.cli.output import print_json
from stepwell.features.housekeeping.removals import counted, listed
from stepwell.features.housekeeping.runs import find_exactly
from stepwell.kernel.notices import notify

_SHOWN_REASONS = 20


@click.command()
@project_option
@click.option("--to", required=True, metavar="PLACE", help="The lake: a folder or an s3:// URL.")
@click.option("--run", "-r", "runs", multiple=True, help="A run's name or id. [default: all]")
@filters_option
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
def archive(
    project: Project, to: str, runs: list[str], filters: Filters, dry_run: bool, as_json: bool
) -> int:
    """Move runs that have ended to a lake: send them, read them back, and then free the disk."""
    from stepwell.api import archiving

    if runs and filters.are_given:
        raise click.UsageError("Choose runs with --run or with filters, not both.")
    with project._source.open() as reading:
        named = find_exactly(reading, runs)
    chosen = [run.id for run in named] or [run.id for run in filters.runs_of([project])[project]]
    done = archiving.archive(project, to, chosen, dry_run)
    staying = [*done.faults, *done.kept]
    if as_json:
        print_json(
            {
                **{"project": project.name, "dry_run": dry_run, "rows": done.rows},
                "runs": [{"id": run.id, "name": run.name} for run in done.runs],
                "kept": [{"id": run.id, "name": run.name, "reason": why} for run, why in staying],
                "removals": [removal._asdict() for removal in done.removals],
            }
        )
        return bool(done.faults)
    for run, reason in staying[:_SHOWN_REASONS]:
        notify(f"The run {run.name!r} stays: {reason}.")
    if (more := len(staying) - _SHOWN_REASONS) > 0:
        notify(f"And {more:,} more stay. --json prints them all.")
    moved = f"{counted(len(done.runs), 'run')} with {counted(done.rows, 'row')}"
    freed = f", and {'free' if dry_run else 'freed'} {listed(done.removals)}" * bool(done.removals)
    notify(f"{'This would archive' if dry_run else 'Archived'} {moved}{freed}.")
    if done.runs and not dry_run:
        back = shlex.join(["stepwell", "import", to, "--project", project.name])
        notify(f"To bring {'it' if len(done.runs) == 1 else 'them'} back: {back}")
    return bool(done.faults)
