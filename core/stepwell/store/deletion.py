"""Removes a run from the database, for good."""

from stepwell.store import artifacts, database, replay, traces
from stepwell.store.commit import DELETED
from stepwell.store.location import Location

_RUN_TABLES = (
    *("metrics", "system_metrics", "alerts", "configs", "pending_uploads"),
    *("run_artifact_links", "stepwell_runs"),
)


def delete_run(location: Location, run_id: str) -> None:
    with database.writing(location) as target:
        replay.replay_into(target, replay.abandoned_journals(location))
        with target.transaction() as db:
            for table in _RUN_TABLES:
                db.execute(f"DELETE FROM {table} WHERE run_id = ?", [run_id])
            traces.delete_of_run(db, run_id)
            artifacts.forget_producer(db, run_id)
            # The attempts stay, emptied, so that a journal that turns up later is ignored.
            db.execute(
                """UPDATE stepwell_attempts SET status = ?, error = NULL, provenance = '{}'
                WHERE run_id = ?""",
                [DELETED, run_id],
            )
