"""Removes runs that a lake holds, with the files and artifact versions that only they use."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from stepwell.features.artifacts import blobs
from stepwell.features.artifacts.lookup import stored_blobs, versions_of
from stepwell.features.artifacts.manifests import LATEST, SHA256
from stepwell.features.artifacts.records import REMOVAL
from stepwell.features.code.records import FOLDER as CODE_FOLDER
from stepwell.features.housekeeping import edits, media
from stepwell.features.housekeeping.activity import open_attempts
from stepwell.features.housekeeping.removals import Removal, counted, of_files
from stepwell.features.housekeeping.versions import needed_blobs
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import replay
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.kernel.state.runs import StoredRun, stored_runs, with_ancestors
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.kernel.storage.schema import columns_of
from stepwell.transfer.archiving import comparing, marks

_FOREIGN_LINKS = "external_run_artifact_links"  # which only Trackio writes
_QUEUES = ("metrics", "system_metrics", "alerts", "stepwell_outbox", "pending_uploads")


class Belongings(NamedTuple):
    """What nothing uses but some runs."""

    media: list[str]
    versions: list[int]
    blobs: set[str]

    def removals(self, location: Location) -> list[Removal]:
        versions = [Removal("version", counted(len(self.versions), "artifact version"))]
        return [
            *of_files("media", self.media),
            *(versions if self.versions else ()),
            *of_files("blobs", map(partial(blobs.blob_path, location), self.blobs)),
        ]


def obstacles(
    location: Location,
    db: sqlite3.Connection,
    runs: Sequence[StoredRun],
    leaving: Collection[str],
) -> dict[str, str]:
    """Say, by id, why those of the leaving runs must stay that must. `runs` are the project's."""
    attempts = open_attempts(location)
    busy = {each.run_id for each in attempts} | {r.id for r in runs if r.status == "running"}
    found = dict.fromkeys(busy.intersection(leaving), "it is running")
    for table in _QUEUES:
        query = f"SELECT DISTINCT run_id, space_id FROM {table} WHERE space_id IS NOT NULL"
        for run_id, place in db.execute(query):
            if run_id in leaving:
                found.setdefault(run_id, f"it has yet to reach {place}. Run `stepwell sync`")
    if columns_of(db, _FOREIGN_LINKS):
        users = {run_id for (run_id,) in db.execute(f"SELECT run_id FROM {_FOREIGN_LINKS}")}
        reason = "a lake has no place for its links to other projects' artifacts"
        found |= dict.fromkeys(users.intersection(leaving), reason)
    forked = {each.parent_id for each in attempts if each.fork_step is not None}
    staying = [run for run in runs if run.id not in leaving or run.id in found or run.id in forked]
    needed = {run.id for run in with_ancestors(db, staying)}.intersection(leaving)
    return dict.fromkeys(needed, "a fork that stays inherits its points") | found


def belongings(location: Location, db: sqlite3.Connection, run_ids: set[str]) -> Belongings:
    """While a run is live, what it may be about to share stays."""
    is_busy = bool(open_attempts(location))
    files = media.logged_files(location)
    theirs, others = media.keys_by_owner(db, run_ids) if files else (set(), set())
    keys = {key for key in theirs - others if not (is_busy and key.startswith(CODE_FOLDER))}
    versions = _own_versions(db, run_ids, is_busy)
    unused = stored_blobs(db) - stored_blobs(db, without=set(versions)) if versions else ()
    files = [path for path in files if media.key_of(path) in keys]
    return Belongings(files, versions, set(filter(SHA256.fullmatch, unused)))


def _own_versions(db: sqlite3.Connection, run_ids: set[str], keep_latest: bool) -> list[int]:
    """An alias counts as a use. So does `latest`, unless the whole artifact goes."""
    users = defaultdict(set)
    for version, run_id in db.execute("SELECT artifact_version_id, run_id FROM run_artifact_links"):
        users[version].add(run_id)
    versions = versions_of(db)
    unused = {
        each["version_id"]
        for each in versions
        if (own := users[each["version_id"]]) and own <= run_ids and {*each["aliases"]} <= {LATEST}
    }
    staying = {each["name"] for each in versions if each["version_id"] not in unused}
    return [
        each["version_id"]
        for each in versions
        if each["version_id"] in unused
        and not (each["aliases"] and (keep_latest or each["name"] in staying))
    ]


def free(location: Location, verified: Mapping[str, str]) -> tuple[dict[str, str], list[Removal]]:
    """Remove, in one transaction, the runs that still have the witness that was verified.

    Returns why the others stay, and what went with them.
    """
    with database.writing(location) as target:
        replay.replay_into(target, replay.abandoned_journals(location))
        target.expect_large_statements()
        with target.transaction() as db:
            runs = stored_runs(db, set())
            chosen = (run for run in runs if run.id in verified)
            same = {r.id: r for r in chosen if comparing.witness(db, r) == verified[r.id]}
            kept = dict.fromkeys(verified.keys() - same.keys(), "it has changed meanwhile")
            kept |= obstacles(location, db, runs, same)
            own = belongings(location, db, leaving := same.keys() - kept.keys())
            marks.mark_versions(db, own.versions)
            removal = Records.one(REMOVAL, {"version_ids": own.versions})
            apply(Target(db, location, NO_RUN, ""), removal)
            for run_id in leaving:
                edits.delete(db, location, same[run_id])
                marks.mark_run(db, run_id)
    removals = own.removals(location)
    media.remove(location, own.media)
    blobs.remove_unused(location, own.blobs, partial(needed_blobs, location))
    return kept, removals
