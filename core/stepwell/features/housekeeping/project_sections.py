"""Changes keys of a section that belongs to the project, such as its saved views."""

import os
import sqlite3
from collections.abc import Iterable, Mapping

from stepwell import validation
from stepwell.features.housekeeping.conflicts import Revision, refuse_conflicts
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.records.labels import checked_kind, checked_label
from stepwell.kernel.records.stream import CHANGE, Change, Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.apply import apply, enqueue
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.kernel.state.runs import BINNED
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location

_MAX_BYTES = 4 << 20  # a section is read and written whole
# Everything travels with a run. This is each server's newest, if possible one outside the bin.
_CARRIERS = f"""SELECT space_id, run_id FROM stepwell_destinations JOIN configs USING (run_id)
    ORDER BY run_id NOT IN ({BINNED}), refusal IS NULL, configs.id"""


def revise(location: Location, section: str, revisions: Mapping[str, Revision]) -> None:
    """Apply all of the revisions, or on a conflict none."""
    if any(checked_label(key) != key for key in revisions):
        raise UsageError("A key is text that is not empty.")
    given = {key: each.value for key, each in revisions.items() if each.value is not None}
    values = parse(validation.json_object(given))
    unset = [key for key in revisions if key not in given]
    change = Change(
        section=checked_kind(section), set=values, unset=unset, clock=None, project_wide=True
    )
    with database.writing(location) as target, target.transaction() as db:
        stored, _ = sections.load(db, NO_RUN, section)
        refuse_conflicts(stored, revisions)
        if values and len(validation.json_object(stored | values)) > _MAX_BYTES:
            raise UsageError(f"The section {section!r} holds up to {_MAX_BYTES >> 20} MB.")
        apply(Target(db, location, NO_RUN, ""), Records.one(CHANGE, change, os.urandom(8).hex()))
        _send(db, location, section, revisions)


def _send(db: sqlite3.Connection, location: Location, section: str, keys: Iterable[str]) -> None:
    """Queue keys for the project's servers, stamped as here, so that a later change there stays."""
    values, stamps = sections.load(db, NO_RUN, section)
    changes = list(sections.as_records(section, values, {key: stamps[key] for key in keys}, True))
    for destination, run_id in dict(db.execute(_CARRIERS)).items():
        for records in changes:
            enqueue(Target(db, location, run_id, "", destination), records)
