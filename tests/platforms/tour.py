"""A short tour of the product, which scripts/test-platforms takes on each platform."""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import stepwell
from stepwell_integrations.protocol.tokens import Tokens
from stepwell_integrations.server import limited_sql
from tests import programs
from tests.programs import start, stored_rows
from tests.servers import call, serve

ROWS = 3000  # more than one statement holds, on any SQLite
KEY = "λ/损失"
TOKENS = Tokens(write="write-token-for-the-tour", read="read-token-for-the-tour")
on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows has this")


def wait(process, status=0):
    done = programs.wait(process, status)
    for sign in ("Warning", "Traceback", "failed", "Exception ignored"):
        assert sign not in done.stderr
    return done


def cli(*arguments, status=0):
    main = "from stepwell.cli import main; main()"
    return wait(start(main, *arguments, encoding="utf-8"), status).stdout


def curve(run, key="loss", project="p", dir=None):
    return stepwell.Project(project, dir).series(run, key)["value"].to_pylist()


def log_everything(name="r", **options):
    Path("weights.bin").write_bytes(b"weights" * 1000)
    with stepwell.init("p", name, {"lr": 0.1, "model": {"width": 8}}, **options) as run:
        for step in range(ROWS):
            run.log({"loss": step / 4, KEY: step, "val": {"acc": 0.5}})
        run.log({"picture": stepwell.Image(np.zeros((4, 4, 3), np.uint8))})
        run.log({"chat": stepwell.Trace([{"role": "user", "content": "a needle"}])})
        run.log_artifact("weights.bin", name="model", type="model")
        run.alert("done")


def assert_holds_everything(project):
    assert project.series("r", "loss")["value"].to_pylist() == [step / 4 for step in range(ROWS)]
    run = project.run("r")
    assert (run.status, run.config["model"], run.summary[KEY]) == ("finished", {"width": 8}, 2999)
    assert len(project.traces(search="needle")) == 1
    assert len(list(Path(project.dir, "media", project.name).rglob("*.png"))) == 1
    downloaded = project.artifact("model:latest").download(tempfile.mkdtemp(dir="."))
    assert Path(downloaded, "weights.bin").read_bytes() == b"weights" * 1000


@pytest.fixture(params=["local", "network"])
def any_folder(request, folder):
    """The data folder, once with the rules of a network file system."""
    folder.mkdir()
    if request.param == "network":
        (folder / ".stepwell-network").touch()
    return folder


def test_a_killed_run_is_whole_and_resumes():
    script = f"""
        import sys, stepwell
        run = stepwell.init("p", "r", resume="allow")
        assert run.flush(100)
        for step in range({ROWS}):
            run.log({{"loss": step}})
        print("logged", flush=True)
        sys.stdin.read()
    """
    first = start(script)
    assert first.stdout.readline() == "logged\n"
    assert stepwell.Project("p").run("r").status == "running"
    first.kill()
    wait(first, None)
    programs.eventually(lambda: stepwell.Project("p").run("r").status == "crashed")
    assert curve("r") == [*range(ROWS)]
    wait(start(script))
    assert (stepwell.Project("p").run("r").status, curve("r")) == ("finished", [*range(ROWS)] * 2)


def test_several_writers(any_folder):
    script = f"""
        import sys, stepwell
        with stepwell.init("p", sys.argv[1]) as run:
            for step in range({ROWS}):
                run.log({{"loss": step}})
                if step % 500 == 0:
                    assert run.flush(100)
    """
    for process in [start(script, name) for name in "abc"]:
        wait(process)
    assert len(stored_rows(any_folder / "p.db")) == 3 * ROWS
    assert [curve(name) for name in "abc"] == [[*range(ROWS)]] * 3


def test_reading_into_a_pipe():
    log_everything()
    project = stepwell.Project("p")
    assert_holds_everything(project)
    assert project.series("r", "memory/total", system=True)["value"][0].as_py() > 0
    assert KEY in cli("top", "-p", "p", "-m", KEY, "--goal", "max")
    assert KEY in cli("watch", "-p", "p", "--once", "-m", KEY)
    query = "SELECT sum(value) AS total FROM scalars WHERE key = 'val/acc'"
    answer = json.loads(cli("query", "project", "-p", "p", "--json", "--sql", query))
    assert answer["rows"] == [{"total": ROWS / 2}]
    assert "sound" in cli("doctor")
    assert "Usage" in cli()


def test_every_export_and_its_import(folder):
    log_everything()
    project = stepwell.Project("p")
    for format, to in [
        ("parquet", "tables"),
        ("static", "site"),
        ("static", "site"),  # over the earlier one
        ("html", "page.html"),
        ("csv", "rows.csv"),
        ("jsonl", "rows.jsonl"),
        ("partitioned", "lake"),
    ]:
        project.export(to, format=format)
    assert pq.read_table("tables/p.parquet")[KEY].to_pylist()[:ROWS] == [*range(ROWS)]
    assert {"aux", "index.html", "metrics.parquet"} <= set(os.listdir("site"))
    assert "<script" in Path("page.html").read_text("utf-8")
    assert list(Path("lake").rglob("*.parquet"))
    for name, source in [("a", folder / "p.db"), ("b", "site")]:
        stepwell.import_runs(source, project=name)
        assert_holds_everything(stepwell.Project(name))
    for name, source in [("c", "tables"), ("d", "rows.csv"), ("e", "rows.jsonl")]:
        stepwell.import_runs(source, project=name)
        assert curve("r", KEY, name) == [*range(ROWS)]


def test_serving(tmp_path, monkeypatch):
    monkeypatch.setattr(limited_sql, "SECONDS", 120)  # Wine starts a process slowly
    with serve(tmp_path / "served", tokens=TOKENS) as server:
        log_everything(server_url=f"{server.url}?write_token={TOKENS.write}")
        assert_holds_everything(stepwell.Project("p", tmp_path / "served"))
        viewer = {"Authorization": f"Bearer {TOKENS.read}"}
        assert b"<script" in call(server, "/", headers=viewer).body
        query = {"project": "p", "query": "SELECT count(*) AS n FROM alerts"}
        reply = call(server, "/api/query_project", query, viewer)
        assert reply.status == 200, reply.body
        assert reply.json()["data"]["rows"] == [{"n": 1}]
        assert "finished" in cli(
            "list", "runs", "-p", "p", "--space", f"{server.url}?token={TOKENS.read}"
        )


def test_gc_and_deleting(any_folder):
    log_everything()
    with stepwell.init("p", "large") as run:
        for step in range(ROWS):
            run.log({"text": f"{step:>500}"})
    project = stepwell.Project("p")
    project.delete_run("large")
    before = (any_folder / "p.db").stat().st_size
    project.gc(older_than=0)
    assert (any_folder / "p.db").stat().st_size < before - 500 * ROWS
    assert_holds_everything(project)
    project.delete()
    assert stepwell.project_names() == []
    assert not list(any_folder.rglob("*.png"))


@on_windows
def test_a_project_that_has_a_reader_is_deleted_whole_or_not_at_all(folder):
    log_everything()
    with closing(sqlite3.connect(folder / "p.db")) as reader:
        reader.execute("SELECT * FROM configs").fetchall()
        with pytest.raises(stepwell.StoreError, match="Close it"):
            stepwell.delete_project("p", force=True)
    assert_holds_everything(stepwell.Project("p"))
    stepwell.delete_project("p", force=True)
    assert stepwell.project_names() == []


@pytest.mark.skipif("TOUR_SHARE" not in os.environ, reason="needs a folder with a UNC path")
def test_a_data_folder_on_a_share():
    with tempfile.TemporaryDirectory(
        dir=os.environ["TOUR_SHARE"], ignore_cleanup_errors=True
    ) as at:
        log_everything(dir=at)
        assert_holds_everything(stepwell.Project("p", at))


def test_output_and_code_are_kept():
    script = """
        import stepwell
        with stepwell.init("p", "r") as run:
            print("from Python", flush=True)
            run.log({"loss": 1})
    """
    assert wait(start(script)).stdout == "from Python\n"
    project = stepwell.Project("p")
    assert project.console("r").splitlines() == ["from Python"]
    assert project.code("r")
    assert "from Python" in cli("logs", "-p", "p", "-r", "r")


@pytest.mark.skipif(os.name == "nt", reason="`stepwell run` needs Linux or macOS")
def test_a_watched_job_that_logs_to_another_tracker():
    script = "import os, wandb; wandb.init(project='p', name='r').log({'loss': 1}); os._exit(3)"
    Path("train.py").write_text(script)
    main = "from stepwell.cli import main; main()"
    programs.python(main, "run", "--redirect", "wandb", "--", sys.executable, "train.py", status=3)
    assert (curve("r"), stepwell.Project("p").run("r").status) in [
        ([1], "failed"),
        ([1], "crashed"),
    ]
