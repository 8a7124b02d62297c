"""`stepwell query lake` on DuckDB. tests_slow/test_spark.py asks Spark the same."""

import json
import math
import sys
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import stepwell
from stepwell.cli.root import root
from stepwell.plugin_api import editing
from stepwell_integrations.lake import layout
from stepwell_integrations.lake.querying import answers, query
from stepwell_integrations.lake.store import Store
from tests.lake_queries import histories
from tests.lake_queries.histories import QUIET
from tests.layouts import seaweed
from tests.programs import cli, python, skewed

ask = partial(query, "lake")


def export(*projects, to="lake"):
    for project in projects:
        project.export(to, "partitioned")
    return projects


def log(rows, project="p", **options):
    with stepwell.init(project, **options, **QUIET) as run:
        for row in rows:
            run.log(row)
    return stepwell.Project(project)


def rows(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def printed(sql, *options):
    result = CliRunner().invoke(root, ["query", "lake", "--from", "lake", "--sql", sql, *options])
    assert result.exit_code == 0, result.exception
    return result.stdout


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with seaweed.serve(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@pytest.fixture
def bucket(port, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = f"region={seaweed.REGION}&endpoint_override=127.0.0.1:{port}&scheme=http"
    return f"s3://{seaweed.KEY}:{seaweed.SECRET}@runs/{tmp_path.name}?{options}"


def test_the_views_show_what_projects_do():
    projects = export(*(histories.log_histories(f"p{seed}", seed, 40) for seed in (0, 1)))
    histories.check_curves(ask, projects)
    histories.check_last_values(ask, projects)
    own = "SELECT count(*) FROM curves WHERE logged_by = run_id"
    assert rows(ask(own)) < min(
        rows(ask(f"SELECT count(*) FROM {t}")) for t in ("curves", "metrics")
    )


def test_a_run_in_the_bin_is_left_out_but_its_fork_keeps_what_it_inherits():
    log([{"a": 1}, {"a": 2}], id="parent", lake="lake")
    log([{"a": 3}], id="fork", fork_from=("parent", 0), lake="lake")
    with stepwell.init("p", id="mistake", lake="lake", **QUIET) as run:
        run.log({"a": -1})
        run.summary["b"] = 1
    editing.bin_runs(stepwell.Project("p"), ["parent", "mistake"])
    stepwell.sync("p")
    for table in ("runs", "last_values", "metrics"):
        assert rows(ask(f"SELECT run_id FROM {table}")) == [("fork",)]
    assert rows(ask("SELECT run_id, value FROM curves ORDER BY step")) == [("fork", 1), ("fork", 3)]


def test_an_export_takes_a_run_into_the_bin_and_out_of_every_table():
    with stepwell.init("p", id="r", **QUIET) as run:
        run.log({"a": 1, "chat": stepwell.Trace([{"role": "user", "content": "hi"}])})
        run.log_system({"cpu": 1})
        run.alert("hot")
        run.record("note", {"text": "hi"})
        Path("weights").write_text("w")
        run.log_artifact("weights", name="model", type="model")
    tables = ("runs", "curves", "last_values", "artifacts", *layout.ROW_TABLES)
    sql = " UNION ".join(f"SELECT '{table}' FROM {table}" for table in tables)
    (project,) = export(stepwell.Project("p"))
    editing.bin_runs(log([{"a": 2}], id="unsent"), ["r", "unsent"])
    export(project)
    assert (rows(ask(sql)), list(Path("lake").rglob("*unsent*"))) == ([], [])
    editing.undelete_runs(project, ["r"])
    export(project)
    assert sorted(rows(ask(sql))) == sorted(zip(tables))


def test_an_evaluation_replaces_nothing_but_going_over_steps_again_does():
    log([{"a": 1, "b": 1}, {"a": 2, "b": 2}], id="r")
    with stepwell.init("p", id="r", resume="must", **QUIET) as run:
        run.log({"a": 3, "b": 3}, step=1)
        run.log({"b": 4}, step=2)
    export(stepwell.Project("p"))
    found = ask("SELECT key, step, value FROM curves ORDER BY key, value")
    assert rows(found) == [
        *[("a", 0, 1), ("a", 1, 2), ("a", 1, 3)],
        *[("b", 0, 1), ("b", 1, 3), ("b", 2, 4)],
    ]


def test_the_last_value_is_not_from_the_clock_that_is_ahead():
    program = """
import stepwell, sys
with stepwell.init("p", id="r", resume="allow", auto_log_cpu=False) as run:
    run.log({"a": int(sys.argv[1])})
"""
    python(skewed(3600) + program, 1)
    python(program, 2)
    export(stepwell.Project("p"))
    assert rows(ask("SELECT step, value FROM last_values")) == [(1, 2)]


@pytest.mark.parametrize("place", ["lake", "it's [a] lake*/key=1"])
def test_names_stay_text(place):
    export(*histories.log_odd_names(), to=place)
    histories.check_odd_names(partial(query, place))


def test_a_lake_of_the_first_release_answers(tmp_path, capsys):
    histories.check_first_layout(partial(query, histories.unpack_first_layout(tmp_path)))
    assert capsys.readouterr().err == ""


def test_its_resumes_are_the_same_in_a_query_and_an_import(capsys):
    with tarfile.open(Path(__file__).with_name("first_resumes.tar.gz")) as archive:
        archive.extractall(filter="data")

    def check(folder, expected, attempts):
        stepwell.import_runs("lake", "p", dir=folder)
        project, by_run = stepwell.Project("p", folder), "SELECT {} WHERE run_id = '{}' {}".format
        for run_id, values in expected.items():
            assert project.series(run_id, "a")["value"].to_pylist() == values
            found = ask(by_run("value FROM curves", run_id, "ORDER BY step, timestamp"))
            assert found["value"].to_pylist() == values
            assert rows(ask(by_run("value FROM last_values", run_id, ""))) == [(values[-1],)]
        assert rows(ask(by_run("attempts FROM runs", "resumed", ""))) == [(attempts,)]
        assert len(project.run("resumed").attempts) == attempts

    check("first", {"resumed": [0, 11, 12, 23, 24], "side-by-side": [0, 10, 1, 11]}, 3)
    assert "how 1 run(s) were resumed, such as 'resumed'" in capsys.readouterr().err
    log([{"a": 34}], id="resumed", resume="must", lake="lake")
    check("later", {"resumed": [0, 11, 12, 23, 24, 34]}, 4)


def test_every_table_has_the_current_name_of_a_run():
    with stepwell.init("p", "old", id="r", **QUIET) as run:
        run.log({"a": 1, "chat": stepwell.Trace([{"role": "user", "content": "hi"}])})
        run.log_system({"cpu": 1})
        run.alert("hot")
        Path("weights").write_text("w")
        run.log_artifact("weights", name="model", type="model")
    (project,) = export(stepwell.Project("p"))
    project.rename_run("r", "new")
    export(project)
    for table in ("runs", "curves", "last_values", "metrics", "system_metrics", "alerts", "traces"):
        assert rows(ask(f"SELECT DISTINCT project, run_id, run_name FROM {table}")) == [
            ("p", "r", "new")
        ]
    assert rows(ask("SELECT project, run_id, name FROM artifacts")) == [("p", "r", "model")]
    assert ask("SELECT kind, payload FROM records").num_rows == 0


def test_printed_forms():
    export(histories.log_printed())
    for sql, expected in histories.PRINTED.items():
        document = json.loads(printed(sql, "--json"))
        assert [tuple(row.values()) for row in document["rows"]] == expected
        assert (document["lake"], document["row_count"]) == ("lake", len(expected))
    time = stepwell.Project("printed").points("1", ["x"])["x"][0]["timestamp"]
    sql = "SELECT 1 AS a, '=1' AS a, timestamp FROM curves WHERE step = 0"
    assert printed(sql, "--csv").splitlines() == ["a,a:1,timestamp", f"1,'=1,{time}"]
    assert cli("query", "lake", "--from", "lake", "--sql", sql).stdout.splitlines() == [
        "a\ta:1\ttimestamp",
        f"1\t=1\t{time}",
    ]


def test_only_chosen_projects_are_seen():
    export(log([{"a": 1}], "p"), log([{"a": 2}], "q"))
    assert printed("SELECT value FROM curves", "-p", "q", "--csv").split() == ["value", "2.0"]
    with pytest.raises(stepwell.NotFoundError, match="no project 'r'"):
        ask("SELECT 1", projects="r")


def test_a_query_writes_nothing_and_reads_only_the_lake(tmp_path):
    export(log([{"a": 1}]))
    Path("other.csv").write_text("a\n1\n")
    before = sorted(tmp_path.rglob("*"))
    for sql in [
        *histories.REFUSED,
        "COPY runs TO 'lake/out.csv'",
        "WITH w AS (COPY runs TO 'lake/out.csv') SELECT * FROM w",
        "WITH w AS (DELETE FROM runs RETURNING *) SELECT * FROM w",
        "SELECT 1; SELECT 2",
        "",
        "LOAD json",
        "ATTACH 'lake/new.db'",
        "SELECT * FROM 'other.csv'",
        "SELECT * FROM 'lake/../other.csv'",
        "SELECT (SELECT content FROM read_text('other.csv'))",
        "SELECT * FROM enable_logging(storage = 'file', storage_path = 'lake/log')",
    ]:
        with pytest.raises(stepwell.QueryError, match="read-only"):
            ask(sql)
    assert sorted(tmp_path.rglob("*")) == before
    names = "autoinstall_known_extensions", "autoload_known_extensions", "enable_external_access"
    assert rows(ask("SELECT " + ", ".join(f"current_setting('{n}')" for n in names))) == [
        (False,) * 3
    ]


def test_mistakes_get_a_clear_error(monkeypatch):
    with pytest.raises(stepwell.NotFoundError, match="no lake at lake"):
        ask("SELECT 1")
    export(log([{"a": 1}]))
    for sql, message in {
        "SELEC 1": "syntax error",
        "SELECT loss FROM curves": "loss.*not found",
        "SELECT * FROM scalars": "last_values, curves",
        "SHOW TABLES": "last_values, curves",
        "SELECT CAST('No such file' AS INT)": "Could not convert",
    }.items():
        with pytest.raises(stepwell.QueryError, match=message):
            ask(sql)
    with pytest.raises(stepwell.UsageError, match="for Spark"):
        ask("SELECT 1", master="local")
    with pytest.raises(stepwell.UsageError, match="not 'sqlite'"):
        ask("SELECT 1", "sqlite")


@pytest.mark.parametrize(("engine", "package"), [("duckdb", "duckdb"), ("spark", "pyspark")])
def test_a_missing_engine_is_named(engine, package):
    program = f"import sys; sys.modules[{package!r}] = None; from stepwell.cli import main; main()"
    arguments = "query", "lake", "--from", "lake", "--sql", "SELECT 1", "--engine", engine
    assert f"Run `pip install '{package}>=" in python(program, *arguments, status=1).stderr


@pytest.mark.parametrize("on_s3", [False, True])
def test_a_query_starts_again_if_its_files_are_merged_away(on_s3, request, monkeypatch):
    place = request.getfixturevalue("bucket") if on_s3 else "lake"
    export(log([{"a": 1}, {"a": 2}], id="r"), to=place)
    listed, store = answers.tables_for, Store(place)

    def list_and_merge(*arguments):
        monkeypatch.setattr(answers, "tables_for", listed)
        tables = listed(*arguments)
        for file in layout.data_files(store, "metrics"):
            store.move(file.name, file.name.replace(".parquet", "0.parquet"))
        return tables

    monkeypatch.setattr(answers, "tables_for", list_and_merge)
    assert rows(query(place, "SELECT sum(value) FROM curves")) == [(3,)]
    assert answers.tables_for is listed


def test_a_running_runs_files_may_go_once_a_query_has_begun(monkeypatch):
    listed = answers.tables_for

    def list_and_remove(*arguments):
        tables = listed(*arguments)
        for file in Path("lake/metrics").glob("*/run_id=live/*.parquet"):
            file.unlink()
        return tables

    log([{"a": 2}])
    with stepwell.init("p", id="live", **QUIET) as run:
        run.log({"a": 1})
        run.flush()
        export(stepwell.Project("p"))
        monkeypatch.setattr(answers, "tables_for", list_and_remove)
        found = ask("SELECT status, value FROM last_values JOIN runs USING (project, run_id)")
    assert sorted(rows(found)) == [("finished", 2), ("running", 1)]


def test_a_bucket_answers_as_a_folder_does(bucket):
    projects = [histories.log_histories("p", 5, 12), histories.log_printed()]
    export(*projects)
    export(*projects, *histories.log_odd_names(), to=bucket)
    histories.check_last_values(partial(query, bucket, projects=["p"]), projects[:1])
    histories.check_odd_names(partial(query, bucket))
    for test in (
        "> 1",
        ">= 1",
        "< 1",
        "!= 0.1",
        "= 'nan'",
        "< 'nan'",
        "IN ('nan', 0.1)",
        "IS NULL",
    ):
        sql = f"SELECT step FROM metrics WHERE project = 'printed' AND value {test} ORDER BY step"
        assert rows(query(bucket, sql)) == rows(ask(sql)) != [], test
    with pytest.raises(stepwell.StoreError) as refusal:
        query(bucket.replace(seaweed.SECRET, "wrong-secret"), "SELECT 1")
    assert "wrong-secret" not in str(refusal.value)


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="it counts bytes in /proc")
@pytest.mark.parametrize("place", ["lake", "through=arrow"])
def test_a_question_about_one_key_skips_the_other_keys(place):
    keys = [f"k{number:02}" for number in range(20)]
    values = np.random.default_rng(0).random((2, 10_000, len(keys)))
    for run_id, own in zip(["plain", "resumed"], values.tolist(), strict=True):
        log((dict(zip(keys, row, strict=True)) for row in own), id=run_id)
    export(log([{"k07": 2.0}], id="resumed", resume="must", from_step=9000), to=place)
    size = sum(file.stat().st_size for file in Path(place, "metrics").rglob("*.parquet"))
    query(place, "SELECT count(*) FROM last_values")  # which imports the modules
    for view, expected in {
        "last_values": values[0, -1, 7] + 2,
        "curves": values[0, :, 7].sum() + values[1, :9000, 7].sum() + 2,
    }.items():
        before = bytes_read()
        found = query(place, f"SELECT sum(value) FROM {view} WHERE key = 'k07'")
        assert bytes_read() - before < size / 5
        assert math.isclose(found[0][0].as_py(), expected)
