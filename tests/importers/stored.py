"""What a project holds, read without Stepwell, in a form that two projects can be compared in."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import stepwell
from stepwell.kernel.records.decoding import restore_floats

_JSON = {"metrics", "config", "messages", "metadata", "spans", "manifest", "summary", "provenance"}
_VERSIONS = "artifact_versions v JOIN artifacts a ON a.id = v.artifact_id"
_QUERIES = {
    "metrics": """SELECT run_id, run_name, step, timestamp, metrics, log_id FROM metrics
        ORDER BY run_id, id""",
    "system": "SELECT run_id, timestamp, metrics, log_id FROM system_metrics ORDER BY run_id, id",
    "configs": "SELECT run_id, run_name, config, created_at FROM configs ORDER BY 1",
    "alerts": """SELECT run_id, timestamp, title, text, level, step, alert_id FROM alerts
        ORDER BY 1, id""",
    "traces": """SELECT id, run_id, step, timestamp, key, trace_index, messages, metadata, spans
        FROM traces ORDER BY 1""",
    "versions": f"""SELECT name, version, type, description, manifest_digest, manifest, metadata,
        size_bytes, producer_run_id, v.created_at FROM {_VERSIONS} ORDER BY 1, 2""",
    "aliases": f"""SELECT name, alias, version FROM {_VERSIONS}
        JOIN artifact_aliases ON artifact_version_id = v.id ORDER BY 1, 2""",
    "links": f"""SELECT name, version, run_id, direction, l.created_at FROM {_VERSIONS}
        JOIN run_artifact_links l ON artifact_version_id = v.id ORDER BY 1, 2, 3, 4""",
    "runs": "SELECT * FROM stepwell_runs ORDER BY 1",
    "attempts": "SELECT * FROM stepwell_attempts ORDER BY 1",
    "writers": "SELECT * FROM stepwell_writers ORDER BY 1",
}
TRACKIO_PARTS = list(_QUERIES)[:-3]


def contents(folder, project="p", parts=tuple(_QUERIES)):
    def cell(name, value):
        return restore_floats(json.loads(value)) if name in _JSON and value else value

    with closing(sqlite3.connect(Path(folder, f"{project}.db"))) as db:
        db.row_factory = sqlite3.Row
        return {
            part: [
                {name: cell(name, value) for name, value in dict(row).items()}
                for row in db.execute(_QUERIES[part])
            ]
            for part in parts
        }


def files(folder, *tops):
    paths = (path for top in tops or ["."] for path in Path(folder, top).rglob("*"))
    return {os.path.relpath(path, folder): path.read_bytes() for path in paths if path.is_file()}


def rows(run=None):
    """The (step, values) of the project `p`."""
    found = contents(stepwell.data_folder(), parts=["metrics"])["metrics"]
    return [(row["step"], row["metrics"]) for row in found if run in (None, row["run_name"])]


def times():
    found = contents(stepwell.data_folder(), parts=["metrics"])["metrics"]
    return [row["timestamp"] for row in found]


def imported(source, **options):
    """Imports into `p`, and checks that doing so again adds nothing."""
    receipt = stepwell.import_runs(source, "p", **options)
    before = contents(stepwell.data_folder())
    assert +stepwell.import_runs(source, "p", **options).added == {}
    assert str(contents(stepwell.data_folder())) == str(before)
    return receipt


def names():
    return sorted(run.name for run in stepwell.Project("p").runs())
