"""Compares what a machine has logged with what a server holds."""

import json

from click.testing import CliRunner

from stepwell.cli.root import root
from stepwell_integrations.protocol.tokens import Tokens
from tests.programs import sql

TOKENS = Tokens(write="w" * 20 + "rite", read="r" * 20 + "ead")
WRITER = {"X-Trackio-Write-Token": TOKENS.write}
VIEWER = {"X-Trackio-Write-Token": TOKENS.read}

_VERSIONS = "artifact_versions v JOIN artifacts a ON a.id = v.artifact_id"
_CONTENTS = (
    "run_id, run_name, log_id, step, timestamp, metrics FROM metrics",
    "run_id, log_id, timestamp, metrics FROM system_metrics",
    "run_id, alert_id, timestamp, title, text, level, step FROM alerts",
    "id, timestamp, step, key, trace_index, messages, metadata, spans FROM traces",
    "run_id, run_name, json(config), created_at FROM configs",
    "run_id, run_group, tags, parent_id, json(summary) FROM stepwell_runs",
    "attempt_id, status, started_at, finished_at, from_step, error FROM stepwell_attempts",
    "writer_id, attempt_id FROM stepwell_writers",
    f"name, type, version, manifest, metadata, producer_run_id FROM {_VERSIONS}",
    f"name, alias, version FROM {_VERSIONS} JOIN artifact_aliases ON artifact_version_id = v.id",
    f"run_id, direction, name FROM {_VERSIONS} JOIN run_artifact_links ON artifact_version_id=v.id",
)


def contents(folder, project="p"):
    database = folder / f"{project}.db"
    tables = {query: sorted(sql(database, f"SELECT {query}"), key=repr) for query in _CONTENTS}
    roots = (folder / "media" / project, folder / "artifacts" / project / "blobs")
    files = (path for root in roots for path in root.rglob("*") if path.is_file())
    return tables | {str(path.relative_to(folder)): path.read_bytes() for path in files}


def steps(folder, project="p"):
    database = folder / f"{project}.db"
    made = database.exists() and sql(database, "SELECT 1 FROM sqlite_master WHERE name = 'metrics'")
    return (
        [step for (step,) in sql(database, "SELECT step FROM metrics ORDER BY id")] if made else []
    )


def command(*arguments):
    return CliRunner().invoke(root, list(map(str, arguments)), catch_exceptions=False)


def pending():
    return json.loads(command("status", "--json").stdout)["pending"]
