"""`stepwell rename`, `tag`, `delete`, `undelete` and `gc`."""

import click

from stepwell.api.project import Project
from stepwell.cli.options import Filters, filters_option, folder_option, json_option, project_option
from stepwell.cli.output import print_json
from stepwell.features.housekeeping import bin, projects
from stepwell.features.housekeeping.gc import GRACE_HOURS, collect_deleted_projects
from stepwell.features.housekeeping.removals import (
    Removal,
    ask,
    counted,
    is_interactive,
    listed,
    readable_size,
)
from stepwell.features.housekeeping.runs import delete_runs
from stepwell.features.housekeeping.versions import delete_versions
from stepwell.kernel.errors import StoreError, UsageError
from stepwell.kernel.notices import notify
from stepwell.kernel.storage.location import data_folder, project_names
from stepwell.terminal import print_table

Names = tuple[str, ...]

_dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what would go.")


@click.command()
@project_option
@click.option("--run", "-r", required=True, help="The run's name or id.")
@click.option("--to", "name", required=True, metavar="NAME", help="Its new name.")
def rename(project: Project, run: str, name: str) -> None:
    """Rename a run."""
    project.rename_run(run, name)
    notify(f"The run {run!r} is now called {name!r}.")


@click.command()
@project_option
@click.option("--run", "-r", "runs", multiple=True, help="A run's name or id.")
@filters_option
@click.option("--add", multiple=True, metavar="TAG", help="A tag to add.")
@click.option("--remove", multiple=True, metavar="TAG", help="A tag to remove.")
def tag(project: Project, runs: Names, filters: Filters, add: Names, remove: Names) -> None:
    """Change the tags of runs, and show them. Each option can be repeated."""
    if not (runs or filters.are_given):
        raise click.UsageError("Choose runs with --run or with filters.")
    runs = _chosen(project, runs, filters)
    if add or remove:
        project.tag_run(runs, add, remove)
    print_table(["run", "tags"], [(run.name, run.tags) for run in map(project.run, runs)])


def _chosen(project: Project, runs: Names, filters: Filters) -> Names:
    if not filters.are_given:
        return runs
    if runs:
        raise click.UsageError("Choose runs with --run or with filters, not both.")
    return tuple(run.id for run in filters.runs_of([project])[project])


@click.command()
@project_option
@click.option("--run", "-r", "runs", multiple=True, help="A run's name or id.")
@filters_option
@click.option("--artifact", "specs", multiple=True, help="NAME:vN, NAME:ALIAS, or NAME:* for all.")
@click.option("--all", "everything", is_flag=True, help="The whole project.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@_dry_run_option
def delete(
    project: Project,
    runs: Names,
    filters: Filters,
    specs: Names,
    everything: bool,
    yes: bool,
    dry_run: bool,
) -> None:
    """Delete runs, artifact versions, or the whole project."""

    def approve(removals: list[Removal]) -> bool:
        if not (dry_run or yes or ask(removals, "--yes")):
            raise click.Abort
        return not dry_run

    kinds = bool(runs or filters.are_given) + bool(specs) + everything
    if kinds > 1:
        raise UsageError("Delete runs, artifact versions and a project in separate commands.")
    if not (kinds or dry_run) and (yes or not is_interactive()):  # a script's list may be empty
        raise UsageError("Say what to delete: --run, --artifact, or --all for the whole project.")
    runs = _chosen(project, runs, filters)
    if filters.are_given and not runs:  # which must not be taken for the whole project
        return
    if runs:
        removals = delete_runs(project._source, runs, approve, are_named=not filters.are_given)
    elif specs:
        removals = delete_versions(project._source, list(specs), approve)
    else:
        removals = projects.delete_project(project._source, approve)
    hint = " `stepwell gc` shrinks the database." if runs and not dry_run else ""
    notify(f"{'This would delete' if dry_run else 'Deleted'} {listed(removals)}.{hint}")


@click.command()
@project_option
@click.option("--run", "-r", "runs", multiple=True, help="A run's name or id.")
@click.option("--all", "everything", is_flag=True, help="Every run in the bin.")
def undelete(project: Project, runs: Names, everything: bool) -> None:
    """Bring back runs that were deleted in the dashboard. With no run, list them."""
    if runs and everything:
        raise click.UsageError("Pass --run or --all, not both.")
    if runs or everything:
        notify(f"Brought back {counted(len(bin.take_out(project._source, runs or None)), 'run')}.")
        return
    with project._source.open() as reading:
        rows = [(run.name, run.id, f"{run.binned_at:.19}") for run in reading.binned]
    if rows:
        print_table(["run", "id", "deleted (UTC)"], rows)
    notify("Bring them back with --run or --all." if rows else "The bin is empty.")


@click.command()
@folder_option
@click.option("--project", "-p", help="The project's name. [default: all]")
@click.option(
    "--older-than",
    type=click.FloatRange(0),
    default=GRACE_HOURS,
    show_default=True,
    metavar="HOURS",
    help="The age from which a file that nothing names is removed.",
)
@_dry_run_option
@json_option
def gc(project: str | None, older_than: float, dry_run: bool, as_json: bool) -> int:
    """Give the disk back: runs in the bin, free space, unused media and blobs, and the cache."""
    folder, status = data_folder(), 0
    rows = [("", removal) for removal in collect_deleted_projects(folder, dry_run)]
    for name in project_names(folder) if project is None else [project]:
        try:
            rows += [(name, removal) for removal in Project(name).gc(dry_run, older_than)]
        except (StoreError, OSError) as error:  # the other projects can still be tidied
            notify(f"The project {name!r} is not fully tidied. {error}")
            status = 1
    total = sum(removal.size for _, removal in rows)
    if as_json:
        removals = [{"project": name or None, **removal._asdict()} for name, removal in rows]
        print_json({"dry_run": dry_run, "size": total, "removals": removals})
    else:
        if rows:
            cells = ((name, each.what, readable_size(each.size)) for name, each in rows)
            print_table(["project", "what", "size"], cells)
        notify(f"{'This would free' if dry_run else 'Freed'} {readable_size(total)} in {folder}.")
    return status


COMMANDS = (rename, tag, delete, undelete, gc)
