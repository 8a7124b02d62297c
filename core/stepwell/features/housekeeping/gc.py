"""Gives back the disk that a project no longer needs.

Files are listed first, journals next and the database last. A row travels the same way, so a file
that a live run has logged is always seen to be in use at one of the later stages.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from stepwell.features.artifacts import blobs, reservations
from stepwell.features.artifacts.manifests import SHA256
from stepwell.features.housekeeping import bin, compaction, media, project_files
from stepwell.features.housekeeping.activity import drop_dead_claims
from stepwell.features.housekeeping.database_match import refuse_other_database
from stepwell.features.housekeeping.removals import Removal, of_files
from stepwell.features.housekeeping.versions import needed_blobs
from stepwell.features.media.folder import media_folder
from stepwell.kernel.errors import UsageError
from stepwell.kernel.notices import notify
from stepwell.kernel.state import replay
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.reading.source import Source

# An import, an upload and Trackio all put files in place before anything names them.
GRACE_HOURS = 24.0

OnlyOld = Callable[[list[str]], list[str]]


def collect(location: Location, dry_run: bool, older_than: float) -> list[Removal]:
    if not older_than >= 0:
        raise UsageError(f"older_than is a number of hours from 0 up, not {older_than!r}.")
    only_old = partial(_older, location.now() - older_than * 3600)
    replay.replay(location)
    removals = bin.empty(Source(location), dry_run)
    stages = (_media, _leftovers, _blobs)
    removals += [each for stage in stages for each in stage(location, dry_run, only_old)]
    removals += of_files("cache", project_files.files_in(location.cache))
    if not dry_run:
        project_files.remove_folder(location.cache)
    # Last, because it needs room.
    size = compaction.spare_bytes(location) if dry_run else compaction.compact(location)
    size -= 0 if dry_run else sum(each.size for each in removals if each.kind == "run")
    if size > 0:
        removals.append(Removal("database", "free space in the database", size))
    return removals


def collect_deleted_projects(folder: Path, dry_run: bool) -> list[Removal]:
    """Remove what an interrupted deletion has left."""
    doomed = project_files.doomed_folders(folder)
    removals = of_files(
        "leftovers", project_files.files_in(*(f for f in doomed if not f.is_symlink()))
    )
    for each in () if dry_run else doomed:
        project_files.remove_folder(each)
    return removals


def _media(location: Location, dry_run: bool, only_old: OnlyOld) -> list[Removal]:
    found, busy = media.logged_files(location), media.busy_folders(location)
    if not (idle := [path for path in found if not path.startswith(busy)]):
        return []
    with database.reading(location) as db:
        _, named = media.keys_by_owner(db)
    unnamed = [path for path in idle if media.key_of(path) not in named]
    refuse_other_database(location, unnamed)
    unused = only_old(unnamed)
    removals = of_files("media", unused)
    if not dry_run:
        media.remove(location, unused)
    return removals


def _leftovers(location: Location, dry_run: bool, only_old: OnlyOld) -> list[Removal]:
    """Remove the copies of processes that died, and `save()`'s."""
    unsaved = [] if media.busy_folders(location) else media_folder(location).glob(".*.partial")
    partial_files = only_old(list(map(str, unsaved)))
    removals = of_files(
        "leftovers", [*partial_files, *project_files.files_in(*reservations.abandoned(location))]
    )
    if not dry_run:
        project_files.remove_files(partial_files)
        drop_dead_claims(location)
    return removals


def _blobs(location: Location, dry_run: bool, only_old: OnlyOld) -> list[Removal]:
    found = {
        os.path.basename(path): path
        for path in project_files.files_in(location.artifacts / "blobs")
    }
    if not found:
        return []
    dead = reservations.abandoned(location) if dry_run else ()
    needed = reservations.claimed(location, ignoring=dead) | needed_blobs(location)
    # A process that died while removing blobs may have set a needed one aside.
    aside = {name for name in found if blobs.SET_ASIDE in name and name[:64] in needed}
    ours = (name for name in found if SHA256.fullmatch(name) or ".partial." in name)
    unnamed = [found[name] for name in ours if name not in needed and name not in aside]
    refuse_other_database(location, unnamed)
    unused = only_old(unnamed)
    removals = of_files("blobs", unused)
    if not dry_run:
        for name in aside:
            with suppress(FileNotFoundError):
                os.replace(found[name], blobs.blob_path(location, name[:64]))
        project_files.remove_files(path for path in unused if ".partial." in os.path.basename(path))
        digests = map(os.path.basename, unused)
        blobs.remove_unused(location, digests, partial(needed_blobs, location))
    return removals


def _older(limit: float, paths: list[str]) -> list[str]:
    old: list[str] = []
    recent: list[str] = []
    for path in paths:
        with suppress(FileNotFoundError):
            # Not the time of its content, which a copy may take from its source.
            status = os.lstat(path)
            (old if max(status.st_ctime, status.st_mtime) <= limit else recent).append(path)
    if recent:
        notify(
            f"Keeping {len(recent):,} recent file(s) that nothing names, such as {recent[0]}: "
            "an import or upload may be at work. If none is, pass --older-than 0."
        )
    return old
