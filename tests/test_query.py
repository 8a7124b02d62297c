import json
import signal
import time

import psutil
import pytest

import stepwell
from tests.programs import cli, eventually, sql, start, wait

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
MAIN = "from stepwell.cli import main; main()"


@pytest.fixture
def project():
    with stepwell.init("p", "run-1", {"lr": 0.1}) as run:
        run.log({"loss": 1.0})
        run.log({"loss": 0.5, "note": "text"})
        run.alert("Plateau")
    return stepwell.Project("p")


def answer(project, query):
    return [tuple(row.values()) for row in project.query(query).to_pylist()]


def test_the_example_queries_of_the_specification(project):
    tables = answer(project, "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
    assert {("metrics",), ("configs",), ("alerts",), ("artifact_versions",)} <= set(tables)
    latest = "SELECT run_name, MAX(step) AS last_step FROM metrics GROUP BY run_name"
    assert answer(project, f"{latest} ORDER BY last_step DESC") == [("run-1", 1)]
    assert answer(project, "SELECT COUNT(*) AS num_alerts FROM alerts") == [(1,)]
    rows = "SELECT timestamp, step, metrics FROM metrics WHERE run_name = 'run-1'"
    assert answer(project, f"{rows} ORDER BY step DESC LIMIT 5")[1][1:] == (0, '{"loss":1.0}')
    alerts = "SELECT timestamp, run_name, level, title, step FROM alerts"
    [alert] = answer(project, f"{alerts} ORDER BY timestamp DESC LIMIT 20")
    assert alert[1:] == ("run-1", "warn", "Plateau", 1)
    configs = "SELECT run_name, created_at, config FROM configs ORDER BY created_at DESC"
    assert answer(project, configs)[0][2] == '{"lr":0.1}'
    assert "log_id" in project.query("PRAGMA table_info(metrics)")["name"].to_pylist()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("-- why\n /* ; DROP */ sElEcT 1; -- done", [(1,)]),
        (f"{ENDLESS} SELECT i FROM n LIMIT 2", [(1,), (2,)]),
        ("SELECT key FROM metrics, json_each(metrics) WHERE step = 0", [("loss",)]),
        ("SELECT count(*) FROM pragma_table_info('project_metadata')", [(2,)]),
        ("pragma USER_VERSION", [(0,)]),
        ("SELECT 1 AS a, 2 AS a, x'ff', CAST('é' AS BLOB)", [(1, 2, "ff", "é")]),
        ("SELECT 1 UNION ALL SELECT 'x' UNION ALL SELECT NULL", [("1",), ("x",), (None,)]),
        ("SELECT 1 WHERE 0", []),
    ],
)
def test_reading_is_allowed(project, query, expected):
    assert answer(project, query) == expected


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM metrics",
        "WITH x AS (SELECT 1) DELETE FROM metrics",
        "WITH x AS (SELECT 1) UPDATE metrics SET step = 9",
        "WITH x AS (SELECT 1) UPDATE sqlite_master SET name = 'y'",
        "WITH x AS (SELECT 1) INSERT INTO project_metadata VALUES ('a', 'b')",
        "CREATE TEMP TABLE t (a)",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA user_version = 3",
        "PRAGMA writable_schema = 1",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('other')",
        "SELECT 1; SELECT 2",
        "SELECT 1; DROP TABLE metrics",
        "SELECT zeroblob(900000000) || 'x'",
        "/* unclosed",
        "",
    ],
)
def test_anything_else_is_refused(project, folder, tmp_path, query):
    before = (folder / "p.db").read_bytes()
    with pytest.raises(stepwell.QueryError):
        project.query(query)
    assert (folder / "p.db").read_bytes() == before
    assert sql(folder / "p.db", "SELECT count(*) FROM metrics") == [(2,)]
    assert not (tmp_path / "other.db").exists()


def test_a_large_result_is_not_cut(project):
    query = f"{ENDLESS} SELECT i, 9e999 AS big FROM n LIMIT 50000"
    output = cli("query", "project", "--project", "p", "--sql", query, "--json").stdout
    result = json.loads(output, parse_constant=pytest.fail)
    assert (result["row_count"], len(result["rows"])) == (50_000, 50_000)
    assert result["rows"][-1] == {"i": 50_000, "big": "Infinity"}
    assert (result["project"], result["query"], result["columns"]) == ("p", query, ["i", "big"])
    assert cli("query", "project", "-p", "p", "--sql", query).stdout.count("\n") == 50_001


def test_ctrl_c_stops_a_long_query(project):
    arguments = ["query", "project", "-p", "p", "--sql", f"{ENDLESS} SELECT count(*) FROM n"]
    process = start(MAIN, *arguments)
    eventually(lambda: any("p.db" in f.path for f in psutil.Process(process.pid).open_files()))
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert wait(process, 130).stderr.strip() == "Error: Stopped."


def test_a_pager_left_open_holds_no_snapshot(project, folder):
    query = f"{ENDLESS} SELECT i, hex(zeroblob(500)) FROM n LIMIT 12000"
    process = start(MAIN, "query", "project", "-p", "p", "--sql", query)
    assert process.stdout.readline().startswith("i\t")
    stepwell.init("p").finish()
    eventually(lambda: sql(folder / "p.db", "PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)])
    assert process.poll() is None
    assert [int(line.split("\t")[0]) for line in process.stdout] == list(range(1, 12_001))
    wait(process)


@pytest.mark.parametrize("ending", ["closed", "interrupted", "stalled"])
def test_an_endless_result_ends_with_its_reader(project, ending):
    limits = "from stepwell.cli import spool; spool.MAX_WAITING_BYTES = 100_003; "
    limits += "spool.PATIENCE_SECONDS = 0.5; " * (ending == "stalled")
    process = start(
        limits + MAIN, "query", "project", "-p", "p", "--sql", f"{ENDLESS} SELECT * FROM n"
    )
    lines = [process.stdout.readline() for _ in range(100_001)]
    assert lines[1:] == [f"{number}\n" for number in range(1, 100_001)]
    if ending == "closed":
        process.stdout.close()
    elif ending == "interrupted":
        process.send_signal(signal.SIGINT)
    expected = {"closed": (1, ""), "interrupted": (130, "Stopped"), "stalled": (1, "waiting")}
    status, message = expected[ending]
    assert process.wait(30) == status
    errors = process.stderr.read().strip()
    assert message in errors if message else not errors
    process.stdout.close()
    process.stderr.close()
