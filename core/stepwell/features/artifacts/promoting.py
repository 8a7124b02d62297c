"""Moves an alias without a run."""

import getpass
import os
from collections.abc import Callable
from contextlib import suppress

from stepwell.features.artifacts.lookup import find_version, versions_of
from stepwell.features.artifacts.manifests import LATEST, VERSION, check_alias
from stepwell.features.artifacts.records import ARTIFACT
from stepwell.features.artifacts.shapes import ArtifactRecord
from stepwell.kernel.errors import NotFoundError, StepwellError, UsageError
from stepwell.kernel.hooks.remotes import remote_at
from stepwell.kernel.notices import notify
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


def unambiguous(location: Location, spec: str) -> str:
    """Refuse a number that means one version here, and another where `use_artifact` looks."""
    name, _, label = spec.partition(":")
    if not VERSION.fullmatch(label):
        return spec
    with suppress(StepwellError, OSError):
        replay.replay(location)
    with database.reading(location) as db:
        versions = versions_of(db, name)
        makers = {each["producer_run_id"] or "" for each in versions}
        places = sorted(filter(None, {destination_of(db, maker) for maker in makers}))
    meanings = {e["manifest_digest"]: "here" for e in versions if f"v{e['version']}" == label}
    for place in places:
        try:
            there = remote_at(place).find_artifact(location.project, spec)
            meanings.setdefault(there["manifest_digest"], f"in {place}")
        except NotFoundError:  # it has yet to be sent
            pass
        except StepwellError as error:
            notify(f"{spec} is taken as numbered here, since {place} cannot tell. {error}")
    if len(meanings) > 1:
        both = " and ".join(f"{name}:{digest} {where}" for digest, where in meanings.items())
        raise UsageError(f"{spec} is {both}. Name the version by its digest.")
    for digest, where in meanings.items():
        if not any(each["manifest_digest"] == digest for each in versions):
            raise NotFoundError(f"{spec} is only {where}. Import it, or use `run.alias_artifact`.")
        return f"{name}:{digest}"
    return spec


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
