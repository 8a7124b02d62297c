"""What stays of archived runs and versions, so that an import gives them back as they were."""

import sqlite3
from collections.abc import Iterable

from stepwell.kernel.state.attempts import DELETED

_ARCHIVED = "archived"  # the `error` of its emptied attempts, which a deletion clears
_NUMBER_KEY = "stepwell_archived_version:"


def mark_run(db: sqlite3.Connection, run_id: str) -> None:
    db.execute("UPDATE stepwell_attempts SET error = ? WHERE run_id = ?", [_ARCHIVED, run_id])


def is_archived(db: sqlite3.Connection, run_id: str) -> bool:
    query = "SELECT 1 FROM stepwell_attempts WHERE run_id = ? AND status = ? AND error = ?"
    return bool(db.execute(query, [run_id, DELETED, _ARCHIVED]).fetchone())


def mark_versions(db: sqlite3.Connection, version_ids: Iterable[int]) -> None:
    db.executemany(
        """REPLACE INTO project_metadata SELECT ? || name || ':' || manifest_digest, version
        FROM artifact_versions v JOIN artifacts a ON a.id = artifact_id WHERE v.id = ?""",
        [(_NUMBER_KEY, version_id) for version_id in version_ids],
    )


def take_number(db: sqlite3.Connection, name: str, digest: str) -> int | None:
    """Give the number that an archived version had, and forget it."""
    key = f"{_NUMBER_KEY}{name}:{digest}"
    mark = db.execute("SELECT value FROM project_metadata WHERE key = ?", [key]).fetchone()
    db.execute("DELETE FROM project_metadata WHERE key = ?", [key])
    return int(mark[0]) if mark else None
