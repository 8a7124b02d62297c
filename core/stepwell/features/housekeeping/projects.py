"""Deletes a project."""

from contextlib import suppress

from stepwell.features.housekeeping import project_files
from stepwell.features.housekeeping.activity import live_runs, refuse_live
from stepwell.features.housekeeping.removals import Approve, Removal, counted, of_files
from stepwell.features.media.folder import media_folder
from stepwell.kernel.errors import StoreError, UsageError
from stepwell.kernel.journal.found import live_writers
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.reading.source import Source


def delete_project(source: Source, approve: Approve) -> list[Removal]:
    location, runs = source.location, None
    with suppress(StoreError), source.open() as reading:  # a damaged project can go too
        runs = reading.runs
    _refuse_if_live(location, runs or [])
    # Reading has finished any abandoned import.
    if runs is not None and any(name.endswith(".import") for name in location.deliveries()):
        raise UsageError(f"An import into {location.project!r} is running. Let it finish first.")
    removals = [
        _describe(location, runs),
        *of_files("media", project_files.files_in(media_folder(location))),
        *of_files("blobs", project_files.files_in(location.artifacts)),
    ]
    if approve(removals):
        _remove(location)
    return removals


def _refuse_if_live(location: Location, runs: list[StoredRun]) -> None:
    live = live_runs(location, runs)
    refuse_live(live, live)
    if live_writers(location):
        raise UsageError(f"A run is starting in the project {location.project!r}. Stop it first.")


def _describe(location: Location, runs: list[StoredRun] | None) -> Removal:
    held = "an unreadable database" if runs is None else counted(len(runs), "run")
    size = database.size_on_disk(location)
    return Removal("project", f"the project {location.project!r} with {held}", size)


def _remove(location: Location) -> None:
    """In an order that lets an interrupted deletion be repeated."""
    with database.project_lock(location, database.LOCK_TIMEOUT, to_write=False):
        journals = list(project_files.files_in(location.journals))  # first: a run may start
        _refuse_if_live(location, [])
        *folders, cache = project_files.project_folders(location)
        project_files.refuse_if_open([location.database, *folders])
        project_files.remove_files(journals)
        with suppress(OSError):
            location.journals.rmdir()
        for folder in folders:
            project_files.doom(folder)
        with suppress(PermissionError):  # a reader has it mapped, and will see that it is stale
            project_files.doom(cache)
        # Left behind, a log would be taken for part of the next database of this name.
        project_files.remove_files(reversed(location.database_files))
    with suppress(OSError):
        location.lock.unlink()
    for folder in project_files.doomed_folders(location.folder):
        project_files.remove_folder(folder)
