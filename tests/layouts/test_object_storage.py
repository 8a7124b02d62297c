import json
import math
import os
import shutil
from pathlib import Path

import duckdb
import polars
import pyarrow.dataset
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell.cli.root import root
from stepwell.kernel.records.decoding import leaves, restore_floats
from stepwell_integrations.lake.store import Store
from tests import strategies
from tests.layouts import seaweed
from tests.programs import sql


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with seaweed.serve(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@pytest.fixture
def s3(port, monkeypatch):
    """Points S3 clients at our server, and at nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": seaweed.REGION,
        "AWS_ACCESS_KEY_ID": seaweed.KEY,
        "AWS_SECRET_ACCESS_KEY": seaweed.SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


def log(rows, project="p", name="r", **options):
    with stepwell.init(project, name, auto_log_cpu=False, **options) as run:
        for row in rows:
            run.log(row)
    return stepwell.Project(project, options.get("dir"))


def ask(query, table="metrics", lake="lake"):
    """DuckDB's answer, with `t` standing for the whole table."""
    return duckdb.sql(f"WITH t AS (FROM '{lake}/{table}/*/*/*.parquet') {query}").fetchall()


def tables_in(written):
    return sorted(name.split("/")[1] for name in written)


def test_other_engines_read_two_projects_from_s3_as_one_dataset(project, s3, port, capsys):
    other = log([{"train/loss": 3}], "my é+1%")
    output = CliRunner().invoke(root, ["export", "-p", "p", "--to", "s3://runs/a"]).stdout
    assert "s3://runs/a/metrics/project=p/run_id=" in output
    other.export("s3://runs/a/")
    options = {name.lower(): value for name, value in s3.items() if "EC2" not in name}

    def metrics(**conditions):
        stored = {**options, "aws_allow_http": "true"}
        table = polars.scan_parquet("s3://runs/a/metrics/", storage_options=stored)
        return table.filter(**conditions).collect()

    found = metrics(key="train/loss", step=0).select("project", "run_name", "value")
    assert sorted(found.rows()) == [("my é+1%", "r", 3.0), ("p", "base", 1.0)]
    files = seaweed.client(port)
    runs = pyarrow.dataset.dataset("runs/a/runs", filesystem=files, partitioning="hive").to_table()
    assert set(runs["run_id"].to_pylist()) == {run.id for run in project.runs() + other.runs()}
    picture = json.loads(metrics(key="picture/file_path")["json"][0])
    with files.open_input_stream(f"runs/a/media/{picture}") as file:
        assert file.read() == (project.dir / "media" / picture).read_bytes()

    assert project.export("s3://runs/a") == []
    log([{"train/loss": 0.125}], name="tuned", resume="must")
    assert [name.split("/")[4] for name in project.export("s3://runs/a")] == ["metrics", "runs"]
    assert sorted(metrics(run_name="tuned")["value"]) == [0.125, 0.25]

    url = f"s3://{seaweed.KEY}:wrong-secret@runs/a?region={seaweed.REGION}"
    with pytest.raises(stepwell.StoreError, match="Cannot export to s3://runs/a: ") as refusal:
        project.export(url)
    assert "wrong-secret" not in str(refusal.value) + capsys.readouterr().err


def test_every_table_is_there(project):
    project.export("lake", "partitioned")
    assert ask("SELECT key, value FROM t", "system_metrics") == [("fan", 3)]
    assert ask("SELECT title FROM t WHERE level = 'info'", "alerts") == [("Plateau",)]
    assert ask("SELECT messages->>'$[1].content' FROM t", "traces") == [("In Paris",)]
    assert ask("SELECT run_name, status, config->>'lr' FROM t ORDER BY created_at", "runs") == [
        ("base", "finished", "0.1"),
        ("tuned", "finished", "0.01"),
        ("prepare", "finished", None),
    ]
    query = "SELECT name, aliases, manifest->>'$[0].digest' FROM t WHERE direction = 'input'"
    [(name, aliases, digest)] = ask(query, "artifacts")
    assert (name, aliases) == ("model", ["best", "latest"])
    assert Path("lake/blobs/p", digest).read_text() == "w1"
    assert ask("SELECT step FROM t WHERE isnan(value)") == [(5,)]


@settings(max_examples=25)
@given(st.lists(strategies.rows, min_size=1, max_size=5))
def test_any_values_come_back(rows):
    project = log([{"first": 0}, *rows], stepwell.new_run_id())
    project.export(project.name, "partitioned")
    found = ask("SELECT step, key, value, json FROM t WHERE step > 0", lake=project.name)
    expected = [
        (step, key, value)
        for step, row in enumerate(rows, 1)
        for key, value in leaves(row)
        if value is not None
    ]
    assert len(found) == len(expected)
    for step, key, value, text in found:
        value = value if text is None else restore_floats(json.loads(text))
        assert any((step, key) == e[:2] and strategies.same(value, e[2]) for e in expected)


def test_a_number_is_a_value_whatever_its_neighbours_are():
    log([{"x": v} for v in (1, math.inf, "2", 2**60 + 1, True)]).export("lake", "partitioned")
    assert ask("SELECT value, json FROM t ORDER BY step") == [
        (1, None),
        (math.inf, None),
        (None, '"2"'),
        (2**60, str(2**60 + 1)),
        (None, "true"),
    ]


def test_live_runs_send_only_their_new_rows():
    runs = [stepwell.init("p", name, auto_log_cpu=False, reinit="create_new") for name in "ab"]
    sent = []
    for count in (250, 10):
        for _ in range(count):
            for run in runs:
                run.log({"x": 1})
        assert all(run.flush() for run in runs)
        written = stepwell.Project("p").export("lake", "partitioned")
        sent.append([table for table in tables_in(written) if table != "records"])
    assert sent == [["metrics"] * 2 + ["runs"] * 2] * 2
    assert ask("SELECT count(*), count(DISTINCT step) FROM t GROUP BY run_id") == [(260, 260)] * 2
    for run in runs:
        run.finish()


def test_copies_and_other_machines_neither_double_nor_lose_rows(folder, tmp_path):
    with stepwell.init("p", "r", id="same", auto_log_cpu=False) as run:
        run.log({"x": 0})
        run.flush()
        (tmp_path / "older").mkdir()
        sql(folder / "p.db", "VACUUM INTO ?", str(tmp_path / "older" / "p.db"))
        run.log({"x": 1})
    elsewhere = log([{"x": 2}], id="same", dir=tmp_path / "elsewhere")
    for project in (stepwell.Project("p"), elsewhere, stepwell.Project("p", tmp_path / "older")):
        project.export("lake", "partitioned")
    stepwell.Project("p").delete_run("r")
    stepwell.Project("p").export("lake", "partitioned")
    assert ask("SELECT value FROM t ORDER BY value") == [(0,), (1,), (2,)]
    assert ask("SELECT status FROM t", "runs") == [("finished",)]


def test_an_export_that_breaks_off_is_completed_by_the_next(project, monkeypatch):
    put = Store.put

    def failing(store, name, content):
        if name.startswith("traces/"):
            raise OSError("connection reset")
        put(store, name, content)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "put", failing)
        with pytest.raises(stepwell.StoreError, match="connection reset"):
            project.export("lake", "partitioned")
    traced = project.traces()[0]["run_id"]
    assert not list(Path("lake/runs").glob(f"*/*{traced[1:]}"))
    assert {"traces", "runs"} <= set(sent := tables_in(project.export("lake", "partitioned")))
    assert "media" not in sent
    shutil.rmtree("lake/alerts")
    assert tables_in(project.export("lake", "partitioned")) == ["alerts"]


def test_rows_of_other_programs_are_sent_once(folder):
    project = log([])
    for hour, id in (("10", None), ("10", "uuid"), ("11", None)):
        columns = "run_id, run_name, step, metrics, timestamp, log_id"
        insert = f"INSERT INTO metrics ({columns}) VALUES ('a/b', 'old', 0, ?, ?, ?)"
        sql(folder / "p.db", insert, b'{"x": 1}', f"2024-01-01T{hour}:00:00", id)
    written = project.export("lake", "partitioned", runs="old")
    assert tables_in(written) == ["metrics", "runs"]
    assert project.export("lake", "partitioned", runs="old") == []
    assert ask("SELECT run_id, count(*) FROM t GROUP BY 1") == [("a/b", 3)]


def test_what_cannot_go_there_is_refused(project):
    with pytest.raises(stepwell.UsageError, match="holds every key"):
        project.export("lake", "partitioned", keys="epoch")
    with pytest.raises(stepwell.UsageError, match="Only Parquet goes to a URL"):
        project.export("file:///unused", "csv")
    with pytest.raises(stepwell.StoreError, match="Cannot use nonsense://a"):
        project.export("nonsense://a")
