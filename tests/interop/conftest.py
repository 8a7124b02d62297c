import shutil
import sqlite3
from contextlib import closing

import pytest

import stepwell
from tests.interop import peer
from tests.interop.logging_script import log_project

# The tables and columns that Trackio's documentation lists: no run ids, and no traces.
DOCUMENTED = {
    "metrics": "id, timestamp, run_name, step, metrics, log_id, space_id",
    "configs": "id, run_name, config, created_at",
    "system_metrics": "id, timestamp, run_name, metrics, log_id, space_id",
    "project_metadata": "key, value",
    "pending_uploads": "id, space_id, run_name, step, file_path, relative_path, created_at",
    "alerts": "id, timestamp, run_name, title, text, level, step, alert_id",
    "artifacts": "id, name, type, description, created_at",
    "artifact_versions": """id, artifact_id, version, manifest_digest, manifest, metadata,
        size_bytes, producer_run_id, producer_run_name, created_at""",
    "artifact_aliases": "artifact_id, alias, artifact_version_id",
    "run_artifact_links": "id, run_id, run_name, artifact_version_id, direction, created_at",
}
CONSTRAINTS = {
    "configs": ", UNIQUE (run_name)",
    "project_metadata": ", PRIMARY KEY (key)",
    "artifacts": ", UNIQUE (name)",
    "artifact_versions": ", UNIQUE (artifact_id, version), UNIQUE (artifact_id, manifest_digest)",
    "artifact_aliases": ", PRIMARY KEY (artifact_id, alias)",
}
INDEXES = """
    CREATE INDEX idx_metrics_run_step ON metrics (run_name, step);
    CREATE INDEX idx_metrics_run_timestamp ON metrics (run_name, timestamp);
    CREATE UNIQUE INDEX idx_metrics_log_id ON metrics (log_id) WHERE log_id IS NOT NULL;
    CREATE INDEX idx_configs_run_name ON configs (run_name);
    CREATE INDEX idx_alerts_run ON alerts (run_name);
    CREATE UNIQUE INDEX idx_run_artifact_links_unique
        ON run_artifact_links (run_id, artifact_version_id, direction);
"""


@pytest.fixture(scope="session")
def by_trackio(tmp_path_factory):
    """A folder that Trackio logged to, with its exports in `../parquet` and `../static`."""
    folder = tmp_path_factory.mktemp("trackio") / "data"
    source = """
        from tests.interop.logging_script import log_project
        log_project(trackio, "p")
        storage.export_for_static_space("p", Path("static"))
        storage._export_project_to_parquet(storage.get_project_db_path("p"))
        Path("parquet").mkdir()
        for file in Path("data").glob("*.parquet"):
            file.rename(Path("parquet", file.name))
    """
    peer.trackio(folder, source)
    return folder


@pytest.fixture
def trackio_folder(by_trackio, folder):
    """This test's data folder, as Trackio left it."""
    return shutil.copytree(by_trackio, folder)


@pytest.fixture
def documented_folder(by_trackio, folder):
    """The same rows in exactly the documented schema."""
    shutil.copytree(by_trackio, folder, ignore=shutil.ignore_patterns("p.db*"))
    with closing(sqlite3.connect(folder / "p.db", isolation_level=None)) as db:
        db.execute("ATTACH ? AS real", [str(by_trackio / "p.db")])
        for table, columns in DOCUMENTED.items():
            types = {row[1]: row[2] for row in db.execute(f"PRAGMA real.table_info({table})")}
            types["id"] = "INTEGER PRIMARY KEY"
            typed = ", ".join(f"{name} {types[name]}" for name in columns.replace(",", "").split())
            db.execute(f"CREATE TABLE main.{table} ({typed}{CONSTRAINTS.get(table, '')})")
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM real.{table}")
        db.execute("DETACH real")
        db.executescript(INDEXES)
        db.execute("UPDATE run_artifact_links SET run_id = NULL")  # both are optional
        db.execute("UPDATE artifact_versions SET producer_run_id = NULL")
    return folder


@pytest.fixture(params=["trackio_folder", "documented_folder"])
def foreign_folder(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def stepwell_folder(folder):
    log_project(stepwell, "p")
    return folder
