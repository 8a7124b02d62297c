"""Removes a run from the database, for good."""

from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import registry
from stepwell.kernel.state.attempts import DELETED
from stepwell.kernel.state.registry import Feature, Kind, Target
from stepwell.kernel.storage.schema import own_rows, tables_with

DELETION = "deletion"
_INDEXED_BY_NAME = ("metrics", "system_metrics", "alerts")


def _delete(target: Target, records: Records) -> None:
    db = target.db
    values = {"id": target.run_id, "project": target.location.project, "deleted": DELETED}
    for hook in registry.hooks(lambda feature: feature.on_delete):
        hook(target)
    for table in tables_with(db, "run_id"):
        if table != "stepwell_attempts":
            chosen = f"run_id = :id AND {own_rows(table)}"
            if table in _INDEXED_BY_NAME:
                chosen += " AND run_name = :name"
            db.execute(f"DELETE FROM {table} WHERE {chosen}", {**values, "name": target.run_name})
    # A run from Trackio or a text file has no attempt to remember it by.
    db.execute(
        """INSERT INTO stepwell_attempts (attempt_id, run_id, status, started_at, heartbeat_at)
        SELECT :deleted || ':' || :id, :id, :deleted, '', ''
        WHERE NOT EXISTS (SELECT 1 FROM stepwell_attempts WHERE run_id = :id)""",
        values,
    )
    # The attempts stay, emptied, so that a journal that turns up later is ignored.
    db.execute(
        """UPDATE stepwell_attempts SET status = :deleted, error = NULL, provenance = '{}'
        WHERE run_id = :id""",
        values,
    )


FEATURE = Feature([Kind(DELETION, store=_delete, queued=False)])  # it frees this disk only
