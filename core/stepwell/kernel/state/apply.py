"""The one function that changes a project, for journals, importers, servers and edits alike."""

import sqlite3

from stepwell.kernel.records.stream import ATTEMPT, CHANGE, Records
from stepwell.kernel.state import attempts, registry, rows, sections
from stepwell.kernel.state.registry import Feature, Kind, Target
from stepwell.kernel.storage.bulk import insert_columns

_COLUMNS = "run_id, kind, log_id, step, timestamp, payload"
_VALUES = "?, ?, column1, column2, column3, column4"

registry.register(
    Feature(
        [
            *(Kind(name, store=rows.store, queued=False) for name in rows.TABLES),
            Kind(ATTEMPT, store=attempts.store),
            Kind(CHANGE, store=sections.store),
        ]
    )
)


def apply(target: Target, records: Records) -> None:
    """Store records, and put them in the outbox if their run has a server.

    Neither repeating records nor changing their order changes the outcome.
    """
    for prepare in registry.hooks(lambda feature: feature.before_store):
        records = prepare(target, records)
    kind = registry.kinds.get(records.kind) or Kind(records.kind)  # its plugin may be absent here
    (kind.store or _keep)(target, records)
    if target.destination and kind.queued:
        enqueue(target, records)


def enqueue(target: Target, records: Records) -> None:
    head = f"INSERT INTO stepwell_outbox (space_id, {_COLUMNS}) SELECT ?, {_VALUES}"
    _insert(target, head, [target.destination], records)


def direct_to_server(target: Target) -> None:
    """Note the run's destination, so that later edits follow it there."""
    query = "INSERT OR IGNORE INTO stepwell_destinations (run_id, space_id) VALUES (?, ?)"
    target.db.execute(query, [target.run_id, target.destination])


def destination_of(db: sqlite3.Connection, run_id: str) -> str | None:
    """The server that the run was last sent to."""
    query = "SELECT space_id FROM stepwell_destinations WHERE run_id = ? ORDER BY rowid DESC"
    row = db.execute(query, [run_id]).fetchone()
    return row[0] if row else None


def _keep(target: Target, records: Records) -> None:
    head = f"INSERT OR IGNORE INTO stepwell_records ({_COLUMNS}) SELECT {_VALUES}"
    target.receipt.added[records.kind] += _insert(target, head, [], records)


def _insert(target: Target, head: str, first: list[str | None], records: Records) -> int:
    shared = [*first, target.run_id, records.kind]
    return insert_columns(target.db, head, shared, [records.log_ids, *records.columns[1:]])
