"""The tables of a project's database, and its format version."""

import re
import sqlite3

from stepwell.kernel.errors import FormatError
from stepwell.kernel.storage import revision

FORMAT_VERSION = 2
_FORMAT_KEY = "stepwell_format"

_ID = "id INTEGER PRIMARY KEY AUTOINCREMENT"
_STAMPED = "run_id TEXT NOT NULL, timestamp TEXT NOT NULL, run_name TEXT NOT NULL"
_RECORD = """run_id TEXT NOT NULL, kind TEXT NOT NULL, log_id TEXT, step INTEGER,
    timestamp TEXT NOT NULL, payload TEXT NOT NULL"""

# Trackio's tables. Anything of ours goes in the side tables below, never in a new column here.
TABLES = {
    "metrics": f"""{_ID}, {_STAMPED}, step INTEGER NOT NULL, metrics TEXT NOT NULL,
        log_id TEXT, space_id TEXT""",
    "configs": f"""{_ID}, run_id TEXT NOT NULL UNIQUE, run_name TEXT NOT NULL,
        config TEXT NOT NULL, created_at TEXT NOT NULL""",
    "system_metrics": f"{_ID}, {_STAMPED}, metrics TEXT NOT NULL, log_id TEXT, space_id TEXT",
    "traces": f"""id TEXT PRIMARY KEY, {_STAMPED}, step INTEGER NOT NULL, key TEXT NOT NULL,
        trace_index INTEGER, messages TEXT NOT NULL, metadata TEXT NOT NULL,
        search_text TEXT NOT NULL, log_id TEXT, space_id TEXT, spans TEXT NOT NULL DEFAULT '[]'""",
    "alerts": f"""{_ID}, {_STAMPED}, title TEXT NOT NULL, text TEXT,
        level TEXT NOT NULL DEFAULT 'warn', step INTEGER, alert_id TEXT, space_id TEXT""",
    "project_metadata": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "pending_uploads": f"""{_ID}, space_id TEXT NOT NULL, run_id TEXT, run_name TEXT,
        step INTEGER, file_path TEXT NOT NULL, relative_path TEXT, created_at TEXT NOT NULL,
        kind TEXT NOT NULL DEFAULT 'media', digest TEXT""",
    "artifacts": f"""{_ID}, name TEXT NOT NULL UNIQUE, type TEXT NOT NULL, description TEXT,
        created_at TEXT NOT NULL""",
    "artifact_versions": f"""{_ID}, artifact_id INTEGER NOT NULL REFERENCES artifacts(id),
        version INTEGER NOT NULL, manifest_digest TEXT NOT NULL, manifest TEXT NOT NULL,
        metadata TEXT, size_bytes INTEGER NOT NULL, producer_run_id TEXT, producer_run_name TEXT,
        created_at TEXT NOT NULL,
        UNIQUE (artifact_id, version), UNIQUE (artifact_id, manifest_digest)""",
    "artifact_aliases": """artifact_id INTEGER NOT NULL REFERENCES artifacts(id),
        alias TEXT NOT NULL, artifact_version_id INTEGER NOT NULL REFERENCES artifact_versions(id),
        PRIMARY KEY (artifact_id, alias)""",
    "run_artifact_links": f"""{_ID}, run_id TEXT, run_name TEXT, run_project TEXT,
        artifact_version_id INTEGER NOT NULL REFERENCES artifact_versions(id),
        direction TEXT NOT NULL CHECK (direction IN ('input', 'output')),
        created_at TEXT NOT NULL""",
    # Stepwell's side tables.
    "stepwell_runs": """run_id TEXT PRIMARY KEY, run_group TEXT, tags TEXT NOT NULL DEFAULT '[]',
        parent_id TEXT, summary TEXT NOT NULL DEFAULT '{}', fork_step INTEGER, notes TEXT""",
    "stepwell_attempts": """attempt_id TEXT PRIMARY KEY, run_id TEXT NOT NULL,
        status TEXT NOT NULL, started_at TEXT NOT NULL, heartbeat_at TEXT NOT NULL,
        finished_at TEXT, from_step INTEGER, error TEXT, provenance TEXT NOT NULL DEFAULT '{}',
        resumed_from TEXT, beside TEXT, keeps_points INTEGER, clock_shift INTEGER, heard_at TEXT""",
    "stepwell_writers": """writer_id TEXT PRIMARY KEY, attempt_id TEXT NOT NULL,
        segment INTEGER NOT NULL, line INTEGER NOT NULL, byte INTEGER NOT NULL""",
    "stepwell_sections": """run_id TEXT NOT NULL, section TEXT NOT NULL, content TEXT,
        stamps TEXT NOT NULL, PRIMARY KEY (run_id, section)""",
    "stepwell_records": f"{_ID}, {_RECORD}, UNIQUE (log_id)",
    # What runs have yet to send to a server, beside marked rows and `pending_uploads`.
    "stepwell_destinations": """run_id TEXT NOT NULL, space_id TEXT NOT NULL, refusal TEXT,
        PRIMARY KEY (run_id, space_id)""",
    "stepwell_outbox": f"{_ID}, {_RECORD}, space_id TEXT NOT NULL",
    "stepwell_received_records": "log_id TEXT PRIMARY KEY, run_id TEXT NOT NULL",
}

JSON_COLUMNS = {
    "metrics": ("metrics",),
    "system_metrics": ("metrics",),
    "configs": ("config",),
    "traces": ("messages", "metadata", "spans"),
    "artifact_versions": ("manifest", "metadata"),
    "stepwell_runs": ("tags", "summary"),
    "stepwell_attempts": ("provenance", "resumed_from", "beside"),
    "stepwell_sections": ("content", "stamps"),
    "stepwell_records": ("payload",),
}
_OTHER_TABLES = re.compile(r"stepwell_\w+|external_run_artifact_links")

# Columns that we write, and that files from earlier versions, Trackio's or ours, lack.
_LATER_COLUMNS = {
    "alerts": {"space_id": "TEXT"},
    "traces": {"spans": "TEXT NOT NULL DEFAULT '[]'"},
    "run_artifact_links": {"run_project": "TEXT"},
    "stepwell_runs": {"fork_step": "INTEGER", "notes": "TEXT"},
    "stepwell_attempts": {
        **{"resumed_from": "TEXT", "beside": "TEXT", "keeps_points": "INTEGER"},
        **{"clock_shift": "INTEGER", "heard_at": "TEXT"},
    },
}
# What is read in place of a column that another program's file lacks.
_STAND_INS = {
    **dict.fromkeys(["log_id", "alert_id", "space_id"], "NULL"),
    **dict.fromkeys(_LATER_COLUMNS["stepwell_runs"] | _LATER_COLUMNS["stepwell_attempts"], "NULL"),
    **{"run_id": "run_name", "spans": "'[]'"},
}

_INDEXES = (
    "INDEX idx_metrics_run_step ON metrics (run_name, step)",
    "INDEX idx_metrics_run_timestamp ON metrics (run_name, timestamp)",
    "UNIQUE INDEX idx_metrics_log_id ON metrics (log_id) WHERE log_id IS NOT NULL",
    "INDEX idx_metrics_pending ON metrics (space_id) WHERE space_id IS NOT NULL",
    "INDEX idx_configs_run_name ON configs (run_name)",
    "INDEX idx_system_metrics_run_timestamp ON system_metrics (run_name, timestamp)",
    "UNIQUE INDEX idx_system_metrics_log_id ON system_metrics (log_id) WHERE log_id IS NOT NULL",
    "INDEX idx_system_metrics_pending ON system_metrics (space_id) WHERE space_id IS NOT NULL",
    "INDEX idx_traces_run_step ON traces (run_id, step)",
    "INDEX idx_traces_run_timestamp ON traces (run_id, timestamp)",
    "INDEX idx_alerts_run ON alerts (run_name)",
    "INDEX idx_alerts_timestamp ON alerts (timestamp)",
    "UNIQUE INDEX idx_alerts_alert_id ON alerts (alert_id) WHERE alert_id IS NOT NULL",
    *(  # so that one run's outbox is read without a look at any other's
        f"INDEX idx_stepwell_{table}_pending ON {table} (run_id) WHERE space_id IS NOT NULL"
        for table in ("metrics", "system_metrics", "alerts")
    ),
    "INDEX idx_stepwell_uploads_pending ON pending_uploads (run_id)",
    "INDEX idx_stepwell_outbox_run ON stepwell_outbox (run_id)",
    "INDEX idx_stepwell_records_run ON stepwell_records (run_id, kind)",
    """INDEX idx_stepwell_traces_pending ON traces (space_id, run_id, log_id)
        WHERE space_id IS NOT NULL""",
    "INDEX idx_run_artifact_links_run ON run_artifact_links (run_id, run_name)",
    "INDEX idx_run_artifact_links_version ON run_artifact_links (artifact_version_id)",
    """UNIQUE INDEX idx_run_artifact_links_unique
        ON run_artifact_links (run_id, artifact_version_id, direction)""",
    "INDEX idx_stepwell_attempts_run ON stepwell_attempts (run_id, started_at)",
    "INDEX idx_stepwell_writers_attempt ON stepwell_writers (attempt_id)",
)


def stored_format(db: sqlite3.Connection) -> int:
    """The file's format version: 0 if Stepwell has never written to it."""
    if not db.execute(
        "SELECT 1 FROM main.sqlite_master WHERE name = 'project_metadata'"
    ).fetchone():
        return 0
    row = db.execute("SELECT value FROM project_metadata WHERE key = ?", [_FORMAT_KEY]).fetchone()
    version = int(row[0]) if row else 0
    if version > FORMAT_VERSION:
        raise FormatError(
            f"This project is stored in format {version}, and this Stepwell knows formats up to "
            f"{FORMAT_VERSION}. Upgrade Stepwell to open it."
        )
    return version


def creation_script(db: sqlite3.Connection) -> str:
    """SQL that adds whatever the file lacks. As one script it needs the GIL only once."""
    existing = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    statements = []
    for table, definition in TABLES.items():
        create = f"CREATE TABLE IF NOT EXISTS {table} ({definition})"
        present = columns_of(db, table) if table in existing else None
        if present and _declares(definition, "run_id") and "run_id" not in present:
            # The schema that Trackio documents, in which a run's name is its id.
            columns = ", ".join(map(quoted, present))
            statements += [
                f"ALTER TABLE {table} RENAME TO unkeyed",
                create,
                f"INSERT INTO {table} (run_id, {columns}) SELECT run_name, {columns} FROM unkeyed",
                "DROP TABLE unkeyed",
            ]
        elif present and table in _LATER_COLUMNS:
            statements += [
                f"ALTER TABLE {table} ADD COLUMN {name} {declaration}"
                for name, declaration in _LATER_COLUMNS[table].items()
                if name not in present
            ]
        else:
            statements.append(create)
    statements += ["CREATE " + each.replace("INDEX", "INDEX IF NOT EXISTS", 1) for each in _INDEXES]
    statements += revision.CREATION
    statements.append(f"REPLACE INTO project_metadata VALUES ('{_FORMAT_KEY}', {FORMAT_VERSION})")
    return ";\n".join(statements)


def present_as_current(db: sqlite3.Connection) -> None:
    """Make an older file, or another program's, read like a current one. It stays unchanged."""
    for table, definition in TABLES.items():
        present = columns_of(db, table)
        if not present:
            db.execute(f"CREATE TEMP TABLE {table} ({definition})")
            continue
        missing = [
            f"{source} AS {column}"
            for column, source in _STAND_INS.items()
            if _declares(definition, column) and column not in present
        ]
        if missing:
            db.execute(
                f"CREATE TEMP VIEW {table} AS SELECT *, {', '.join(missing)} FROM main.{table}"
            )


def _declares(definition: str, column: str) -> bool:
    return column in definition.split()


def columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    return [row[1] for row in db.execute(f"PRAGMA main.table_info({table})")]


def tables_with(db: sqlite3.Connection, column: str) -> list[str]:
    """Of ours and Trackio's. A table that a user has added is theirs to keep up."""
    # Not virtual tables: an older SQLite cannot open a search index that a newer one has made.
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"
    names = [name for (name,) in db.execute(query)]
    known = (name for name in names if name in TABLES or _OTHER_TABLES.fullmatch(name))
    return [table for table in known if column in columns_of(db, table)]


def own_rows(table: str) -> str:
    """SQL that leaves out the links made by runs of other projects than `:project`."""
    return "coalesce(run_project, :project) = :project" if table == "run_artifact_links" else "1"


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
