"""Opens what 0.1.0 stored.

The archive has a data folder and a Parquet export of its first run. The runs are `resumed`, with
two attempts; `unsent`, whose server was down; `killed`, with records of every kind left in its
journal; and `cut`, of which there is only the file of an import that was interrupted.
"""

import math
import tarfile
from pathlib import Path

import pytest

import stepwell
from tests.programs import sql
from tests.remote.stores import contents, pending
from tests.servers import serve


@pytest.fixture(autouse=True)
def _unpacked(tmp_path):
    with tarfile.open(Path(__file__).with_name("format1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")


def stored_format(folder):
    return sql(folder / "p.db", "SELECT value FROM project_metadata WHERE key LIKE '%format'")[0][0]


def assert_resumed_is_whole(project):
    run = project.run("resumed")
    assert (run.status, run.group, run.tags) == ("finished", "g", ("a", "b"))
    assert (run.config, run.last_step) == ({"lr": 0.2, "seed": 1}, 3)
    assert project.series(run, "loss")["value"].to_pylist() == [10, 9, 8, 1]
    assert run.summary["loss"] == 0.5
    assert len(project.traces(run, search="needle")) == 1


def assert_whole(project):
    assert_resumed_is_whole(project)
    killed = project.run("killed")
    assert (killed.name, killed.status, killed.tags) == ("killed-later", "crashed", ("y",))
    assert (killed.config, killed.provenance) == ({"lr": 0.5}, {"host": "node"})
    *finite, last = project.series(killed, "loss")["value"].to_pylist()
    assert (finite, math.isnan(last), killed.summary["note"]) == ([4, 3], True, "late")
    assert project.keys(killed, system=True) == ["cpu"]
    cut = project.run("cut")
    assert (cut.status, cut.config, cut.row_count) == ("finished", {"k": 1}, 3)
    assert len(project.traces(cut, search="pin")) == 3
    assert {alert.title for _, alert in project.alerts()} == {"Plateau", "loss is nan", "hot"}
    assert Path(project.artifact("model:best").download(), "model.bin").read_text() == "weights"


def test_the_folder_opens_whole(folder):
    assert_whole(stepwell.Project("p"))
    assert stored_format(folder) == "2"
    assert sql(folder / "p.db", "PRAGMA integrity_check") == [("ok",)]


def test_the_folder_is_imported_whole_and_left_as_it_is(folder):
    stepwell.import_runs(folder, "p", dir="copy")
    assert_whole(stepwell.Project("p", "copy"))
    assert stored_format(folder) == "1"


def test_reading_and_exporting_upgrade_nothing(folder):
    for journal in (folder / "journals/p").iterdir():
        journal.unlink()
    assert_resumed_is_whole(stepwell.Project("p"))
    stepwell.Project("p").export("again")
    assert stored_format(folder) == "1"
    stepwell.import_runs("again", "p", dir="copy")
    assert_resumed_is_whole(stepwell.Project("p", "copy"))


def test_the_export_is_imported_whole():
    stepwell.import_runs("export", "p", dir="copy")
    assert_resumed_is_whole(stepwell.Project("p", "copy"))


def test_a_run_is_resumed():
    with stepwell.init("p", "resumed", resume="must") as run:
        assert (run.step, run.config, run.summary["loss"]) == (4, {"lr": 0.2, "seed": 1}, 0.5)
        run.log({"loss": 0.25})
    assert stepwell.Project("p").run("resumed").summary["loss"] == 0.25


def test_what_was_unsent_is_sent(folder, tmp_path):
    queues = ("stepwell_destinations", "stepwell_pending_artifacts", "pending_uploads")
    with serve(tmp_path / "served") as server:
        for table in ("metrics", "alerts", *queues):
            query = f"UPDATE {table} SET space_id = ? WHERE space_id NOT NULL"
            sql(folder / "p.db", query, server.url.rstrip("/"))
        [waiting] = pending()
        assert [waiting[name] for name in ("rows", "files", "artifacts", "state")] == [
            5,
            2,
            1,
            True,
        ]
        stepwell.sync()
    there = stepwell.Project("p", tmp_path / "served")
    [run] = there.runs()
    assert (run.name, run.status, run.config, run.tags) == (
        "unsent",
        "finished",
        {"lr": 0.3},
        ("t",),
    )
    assert (run.summary["best"], run.row_count, there.artifact("model:best").version) == (
        2,
        4,
        "v0",
    )
    assert [name for name in contents(tmp_path / "served") if name.endswith(".html")]
    assert pending() == []
