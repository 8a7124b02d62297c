"""The database against Trackio's storage specification, restated here."""

import sqlite3

import pytest

import stepwell
from stepwell.kernel.storage import database, schema
from stepwell.kernel.storage.location import Location
from tests.programs import sql

# Columns are TEXT unless marked # for INTEGER.
COLUMNS = {
    "metrics": "#id timestamp run_name #step metrics log_id space_id",
    "configs": "#id run_name config created_at",
    "system_metrics": "#id timestamp run_name metrics log_id space_id",
    "project_metadata": "key value",
    "pending_uploads": "#id space_id run_name #step file_path relative_path created_at",
    "alerts": "#id timestamp run_name title text level #step alert_id",
    "artifacts": "#id name type description created_at",
    "artifact_versions": """#id #artifact_id #version manifest_digest manifest metadata #size_bytes
        producer_run_id producer_run_name created_at""",
    "artifact_aliases": "#artifact_id alias #artifact_version_id",
    "run_artifact_links": "#id run_id run_name #artifact_version_id direction created_at",
}
# The table, the name (None for a constraint), the columns, and whether it is unique and partial.
INDEXES = [
    ("metrics", "idx_metrics_run_step", "run_name step", 0, 0),
    ("metrics", "idx_metrics_run_timestamp", "run_name timestamp", 0, 0),
    ("metrics", "idx_metrics_log_id", "log_id", 1, 1),
    ("metrics", "idx_metrics_pending", "space_id", 0, 1),
    ("configs", "idx_configs_run_name", "run_name", 0, 0),
    ("configs", None, "run_id", 1, 0),  # as Trackio really has it: two runs may share a name
    ("system_metrics", "idx_system_metrics_run_timestamp", "run_name timestamp", 0, 0),
    ("system_metrics", "idx_system_metrics_log_id", "log_id", 1, 1),
    ("system_metrics", "idx_system_metrics_pending", "space_id", 0, 1),
    ("project_metadata", None, "key", 1, 0),
    ("alerts", "idx_alerts_run", "run_name", 0, 0),
    ("alerts", "idx_alerts_timestamp", "timestamp", 0, 0),
    ("alerts", "idx_alerts_alert_id", "alert_id", 1, 1),
    ("artifacts", None, "name", 1, 0),
    ("artifact_versions", None, "artifact_id version", 1, 0),
    ("artifact_versions", None, "artifact_id manifest_digest", 1, 0),
    ("artifact_aliases", None, "artifact_id alias", 1, 0),
    ("run_artifact_links", "idx_run_artifact_links_run", "run_id run_name", 0, 0),
    ("run_artifact_links", "idx_run_artifact_links_version", "artifact_version_id", 0, 0),
    (
        "run_artifact_links",
        "idx_run_artifact_links_unique",
        "run_id artifact_version_id direction",
        1,
        0,
    ),
]


@pytest.fixture
def file(folder):
    with stepwell.init("p", config={"lr": 1}) as run:
        run.log({"loss": 1.0})
    return folder / "p.db"


def test_every_table_and_column_is_there(file):
    for table, columns in COLUMNS.items():
        wanted = {(c.lstrip("#"), "INTEGER" if c[0] == "#" else "TEXT") for c in columns.split()}
        assert wanted <= set(sql(file, "SELECT name, type FROM pragma_table_info(?)", table))


def test_every_index_and_constraint_is_there(file):
    found = sql(
        file,
        """SELECT t.name, iif(i.origin = 'c', i.name, NULL),
            (SELECT group_concat(name, ' ') FROM pragma_index_info(i.name)), i."unique", i.partial
        FROM sqlite_master t, pragma_index_list(t.name) i WHERE t.type = 'table'""",
    )
    assert set(INDEXES) <= set(found)
    link = "INSERT INTO run_artifact_links (artifact_version_id, direction, created_at)"
    with pytest.raises(sqlite3.IntegrityError, match="CHECK"):
        sql(file, f"{link} VALUES (1, 'sideways', '')")


def test_json_is_text_and_the_format_is_recorded_outside_user_version(file):
    assert sql(file, "SELECT typeof(metrics) FROM metrics") == [("text",)]
    assert sql(file, "SELECT typeof(config) FROM configs") == [("text",)]
    assert sql(file, "SELECT value FROM project_metadata WHERE key = 'stepwell_format'") == [("2",)]
    assert sql(file, "PRAGMA user_version") == [(0,)]


def test_the_schema_is_created_whole_or_not_at_all(folder, monkeypatch):
    script = schema.creation_script
    monkeypatch.setattr(schema, "creation_script", lambda db: f"{script(db)}; SELECT broken")
    location = Location(folder, "p")
    location.create_folders()
    with pytest.raises(stepwell.StoreError, match="broken"), database.writing(location):
        pass
    assert sql(location.database, "SELECT name FROM sqlite_master") == []
