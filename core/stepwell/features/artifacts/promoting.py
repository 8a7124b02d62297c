"""Moves an alias without a run."""

import getpass
import os
from collections.abc import Callable

from stepwell.features.artifacts.lookup import find_version
from stepwell.features.artifacts.manifests import LATEST, check_alias
from stepwell.features.artifacts.records import ARTIFACT
from stepwell.features.artifacts.shapes import ArtifactRecord
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.labels import checked_label
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import replay
from stepwell.kernel.state.apply import apply, destination_of, enqueue
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location

_CURRENT = """SELECT max('v' || version) FROM artifacts a
    JOIN artifact_aliases l ON l.artifact_id = a.id
    JOIN artifact_versions v ON v.id = artifact_version_id WHERE name = ? AND alias = ?"""


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def move_alias(
    location: Location,
    spec: str,
    alias: str,
    by: str | None,
    confirm: Callable[[str | None], None] = lambda current: None,
) -> str:
    """Return the version, as `name:vN`. `confirm` sees where the alias is, and can refuse."""
    if (alias := check_alias(alias)) == LATEST:
        raise UsageError(f"{LATEST!r} follows the version logged last. Choose another alias.")
    with database.writing(location) as target:
        replay.replay_into(target, replay.abandoned_journals(location))  # they came first
        with target.transaction() as db:
            version = find_version(db, str(spec))
            confirm(db.execute(_CURRENT, [version["name"], alias]).fetchone()[0])
            record = ArtifactRecord(name=version["name"], digest=version["manifest_digest"])
            record.update(
                {"change": "alias", "alias": alias, "by": checked_label(by) or user_name()}
            )
            moved = Records.one(ARTIFACT, record, os.urandom(8).hex())
            apply(Target(db, location, NO_RUN, ""), moved)
            if (maker := version["producer_run_id"]) and (place := destination_of(db, maker)):
                enqueue(Target(db, location, maker, "", place), moved)  # it follows the version
    return f"{version['name']}:v{version['version']}"
