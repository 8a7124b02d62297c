import hashlib
import json
import math
import threading
from pathlib import Path

import pytest

import stepwell
from stepwell import IncomingVersion, Intake, Project, UsageError
from stepwell.transfer import delivery, spool
from stepwell.transfer import intake as intake_module
from tests.programs import python, sql, stored_rows

T = [f"2024-01-01T00:00:0{second}.000000+00:00" for second in range(10)]


def add(steps, log_ids=None, id="r", name="run", **facts):
    with Intake("p") as intake, intake.run(id, name, **facts) as run:
        run.add_rows(steps, [T[1]] * len(steps), [{"x": step} for step in steps], log_ids)
    return intake.receipt


def test_a_run_keeps_its_own_ids_steps_and_times(folder):
    with Intake("p") as intake:
        facts = {"config": {"lr": 0.1, "api_key": "abcd1234"}, "group": "g", "tags": ["t"]}
        with intake.run("r", "run", summary={"best": 1}, **facts) as run:
            run.add_attempt("a", "failed", T[0], finished_at=T[5], error="boom")
            run.add_rows([7, 3], [T[1], 1704067202.0], ['{"x": NaN}', {"x": 2.0}], ["i", "j"])
            run.add_system_rows([T[1]], ['{"cpu":1}'])
            run.add_alert("hot", level="error", timestamp=T[2])
            run.add_rows([9], [T[3]], [{"chat": stepwell.Trace([{"content": "needle"}])}])
    project = Project("p")
    (run,) = project.runs()
    assert (run.id, run.name, run.status, run.error) == ("r", "run", "failed", "boom")
    assert (run.group, run.tags, run.created_at, run.summary["best"]) == ("g", ("t",), T[0], 1)
    assert run.config["lr"] == 0.1
    assert "abcd" not in run.config["api_key"]
    rows = sql(folder / "p.db", "SELECT step, timestamp, log_id FROM metrics")
    assert rows == [(7, T[1], "i"), (3, T[2], "j"), (9, T[3], None)]
    assert math.isnan(project.series("r", "x")["value"][0].as_py())
    assert project.keys(system=True) == ["cpu"]
    assert [alert.title for _, alert in project.alerts()] == ["hot"]
    assert [trace["step"] for trace in project.traces(search="needle")] == [9]
    assert +intake.receipt.added == {
        **{"runs": 1, "metrics": 3, "system_metrics": 1, "alerts": 1, "traces": 1}
    }


def test_rows_are_known_by_id_or_else_by_content(folder):
    assert add([0, 1], ["a", "b"]).added["metrics"] == 2
    assert add([0, 1, 2], ["a", "b", "c"]).added["metrics"] == 1
    assert add([2, 5, 5]).added["metrics"] == 2
    assert add([2, 5, 5, 5]).added["metrics"] == 1
    with Intake("p") as intake, intake.run("r", "run") as run:
        run.add_rows([5, 5], [T[1]] * 2, ['{"x": 5.0}', '{"y": 5}'])
    assert [step for step, _ in stored_rows(folder / "p.db")] == [0, 1, 2, 5, 5, 5, 5]


def test_what_is_here_stays_unless_the_run_moved_on_or_is_replaced():
    def state(heartbeat, status, value, **options):
        with Intake("p") as intake:
            config = {"k": value, f"only{value}": 0}
            with intake.run("r", f"name{value}", config=config, **options) as run:
                run.add_attempt("a", status, T[0], heartbeat)
        run = Project("p").run("r")
        return run.name, run.status, run.config["k"]

    assert state(T[2], "running", 1) == ("name1", "crashed", 1)
    assert state(T[2], "running", 2) == ("name1", "crashed", 1)
    assert state(T[3], "finished", 3) == ("name1", "finished", 3)
    assert state(T[1], "running", 4) == ("name1", "finished", 3)
    assert state(T[3], "finished", 5, replace=True) == ("name1", "finished", 5)
    assert Project("p").run("r").config == {"k": 5, "only5": 0}


def test_a_deleted_run_stays_deleted_unless_restored(folder):
    def send(restore):
        with Intake("p", restore=restore) as intake, intake.run("r", "run") as run:
            run.add_attempt("a", "finished", T[0])
            run.add_rows([0], [T[0]], ["{}"])
        return intake.receipt

    send(False)
    Project("p").delete_run("r")
    assert "deleted here" in send(False).notes[0]
    assert (Project("p").runs(), stored_rows(folder / "p.db")) == ([], [])
    send(True)
    assert [(run.status, run.row_count) for run in Project("p").runs()] == [("finished", 1)]


@pytest.mark.parametrize(
    "row",
    [
        (1.5, T[0], "{}"),
        (2**63, T[0], "{}"),
        (0, "yesterday", "{}"),
        (0, math.nan, "{}"),
        (0, T[0], "[1]"),
        (0, T[0], '{"a":1}{"a":2}'),
        (0, T[0], "[" * 100_000),
    ],
    ids=lambda row: repr(row)[:50],
)
def test_a_bad_row_leaves_nothing_of_its_run(row):
    add([0], id="earlier")
    with Intake("p") as intake, pytest.raises(UsageError), intake.run("r", "run") as run:  # noqa: PT012
        run.add_rows([0], [T[0]], ["{}"])
        run.add_rows(*zip(row))
    assert [run.id for run in Project("p").runs()] == ["earlier"]


def test_media_paths_stay_inside_the_project(folder, tmp_path):
    Path("a.png").write_bytes(b"png")
    source = {"run/0/a.png": Path("a.png")}
    paths = ["old/run/0/a.png", "old/../secret", str(tmp_path / "secret"), "old/link"]
    with Intake("p") as intake:
        with intake.run("r", "run", media=source) as run:
            values = [{"_type": "trackio.image", "file_path": path} for path in paths]
            run.add_rows([0], [T[0]], [json.dumps({"images": values})])
        with pytest.raises(UsageError, match="relative"):
            intake.add_media("../x", b"")
    images = stored_rows(folder / "p.db")[0][1]["images"]
    assert [image["file_path"] for image in images] == ["p/run/0/a.png", None, None, "p/link"]
    assert [p.name for p in (folder / "media").rglob("*") if p.is_file()] == ["a.png"]
    assert len(intake.receipt.notes) == 2


def blob(content):
    digest = hashlib.sha256(content).hexdigest()
    path = Path("blobs", digest[:2], digest)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path, [{"path": "w", "digest": digest, "size": len(content)}]


def test_a_run_makes_and_uses_a_version_once_its_blobs_are_here():
    path, manifest = blob(b"weights")
    record = {"direction": "output", "name": "m", "type": "model", "manifest": manifest}
    with Intake("p") as intake, intake.run("r", "run") as run:
        with pytest.raises(UsageError, match="missing"):
            run.add_artifact_record(record)
        with pytest.raises(UsageError, match="SHA-256"):
            intake.add_blobs({"0" * 64: path})
        intake.add_blobs({path.name: path})
        run.add_artifact_record({**record, "aliases": ["best"]})
    artifact = Project("p").artifact("m:best")
    assert Path(artifact.download(), "w").read_bytes() == b"weights"
    with Intake("p") as intake, intake.run("s", "user") as run:
        run.add_artifact_record({"direction": "input", "name": "m", "digest": artifact.digest})
    assert [link["direction"] for link in Project("p").artifact_links()] == ["output", "input"]


def test_a_damaged_or_escaping_version_is_skipped():
    (damaged, first), (_, second) = blob(b"1"), blob(b"2")
    damaged.write_bytes(b"changed")
    escaping = [{**second[0], "path": "../w"}]
    versions = [IncomingVersion(m, number=n) for n, m in enumerate([first, escaping, second])]
    with Intake("p") as intake:
        intake.add_artifact("m", "model", versions, blobs=Path("blobs"))
    assert [note[:12] for note in intake.receipt.notes] == ["Skipped m:v0", "Skipped m:v1"]
    assert Path(Project("p").artifact("m:v2").download(), "w").read_bytes() == b"2"


def test_a_live_run_commits_between_the_turns_of_a_long_import(folder, monkeypatch):
    monkeypatch.setattr(intake_module, "_ONE_TRANSACTION", 0)
    monkeypatch.setattr(spool, "_MEMORY", 1000)
    monkeypatch.setattr(delivery, "_LONGEST_TURN", 0)
    with stepwell.init("p", name="live") as live:

        def between_turns(label, share):
            live.log({"share": share})
            flusher = threading.Thread(target=live.flush)
            flusher.start()
            flusher.join()
            Project("p").runs()

        with Intake("p", on_progress=between_turns) as intake, intake.run("r", "run") as run:
            for step in range(3):
                run.add_rows([step], [T[0]], ["{}"])
    names = [name for (name,) in sql(folder / "p.db", "SELECT run_name FROM metrics ORDER BY id")]
    assert names == ["live", "run", "live", "run", "live", "run", "live"]
    assert intake.receipt.added["metrics"] == 3


def test_a_long_import_that_is_killed_is_finished_by_the_next_reader(folder):
    source = """
        import os, stepwell
        from stepwell.transfer import intake
        from stepwell.transfer import delivery
        intake._ONE_TRANSACTION = delivery._LONGEST_TURN = 0
        def die(label, share):
            if share > 0.7:
                os._exit(9)
        with stepwell.Intake("p", on_progress=die) as target, target.run("r", "run") as run:
            for _ in range(20):
                run.add_rows([0], [0.0], ["{}"])
    """
    python(source, status=9)
    assert 0 < len(stored_rows(folder / "p.db")) < 20
    assert Project("p").run("r").row_count == 20
    assert not list((folder / "journals/p").iterdir())


def test_a_client_without_attempts_can_start_a_deleted_run_again():
    for step in (0, 1):
        with stepwell.Intake("p") as intake, intake.run("a", "a", replace=True) as run:
            run.add_rows([step], [0.0], [{"x": 1}])
        assert stepwell.Project("p").run("a").last_step == step
        stepwell.Project("p").delete_run("a")
