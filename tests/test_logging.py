import json
import math
import random
import sqlite3
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import pytest

import stepwell
from stepwell.kernel.tracking import writer
from tests.programs import eventually, python, sql, stored_rows


def test_rows_system_rows_and_alerts_reach_their_tables(folder):
    with stepwell.init("p", "r", {"lr": 0.1}, group="g", tags=["a"], auto_log_cpu=False) as run:
        stepwell.log({"loss": 1.0})
        stepwell.log({"loss": 0.5}, step=7)
        stepwell.log_system({"fan": 3})
        stepwell.alert("Hot", "Very", level=stepwell.AlertLevel.ERROR)
    db = folder / "p.db"
    assert stored_rows(db) == [(0, {"loss": 1.0}), (7, {"loss": 0.5})]
    assert sql(db, "SELECT DISTINCT run_id, run_name, typeof(metrics), space_id FROM metrics") == [
        (run.id, "r", "text", None)
    ]
    assert ('{"fan":3}',) in sql(db, "SELECT metrics FROM system_metrics")
    assert sql(db, "SELECT title, text, level, step FROM alerts") == [("Hot", "Very", "error", 7)]
    stored = stepwell.Project("p").run("r")
    assert (stored.status, stored.config) == ("finished", {"lr": 0.1})
    assert (stored.group, stored.tags) == ("g", ("a",))
    assert list((folder / "journals" / "p").iterdir()) == []


def test_a_row_is_a_snapshot_stamped_at_the_call(folder):
    values, times = {"list": [1], "array": np.zeros(2)}, []
    with stepwell.init("p") as run:
        for _ in range(3):
            times.append(datetime.now(UTC))
            run.log(values)
            values["list"].append(2)
            values["array"] += 1
        times.append(datetime.now(UTC))
    assert stored_rows(folder / "p.db")[0][1] == {"list": [1], "array": [0.0, 0.0]}
    for index, (stamp,) in enumerate(sql(folder / "p.db", "SELECT timestamp FROM metrics")):
        assert len(stamp) == 32
        assert times[index] <= datetime.fromisoformat(stamp) <= times[index + 1]


def test_steps_may_repeat_or_go_back_and_the_automatic_one_follows_the_highest(folder):
    with stepwell.init("p") as run:
        for step in (None, 10, 10, 3, None, np.uint8(20), 30.0, None):
            run.log({"x": 1}, step)
        run.log({"x": 1}, commit=False)
        run.log({"y": 1})
    steps = [step for step, _ in stored_rows(folder / "p.db")]
    assert steps == [0, 10, 10, 3, 11, 20, 30, 31, 32, 32]


@pytest.mark.parametrize("step", [1.5, "7", math.nan, math.inf, 2**70, object()])
def test_a_bad_step_loses_nothing(folder, capsys, step):
    with stepwell.init("p") as run:
        run.log({"x": 1}, step)
        run.log({"x": 2}, step)
    assert stored_rows(folder / "p.db") == [(0, {"x": 1}), (1, {"x": 2})]
    assert capsys.readouterr().err.count("whole number") == 1


def test_rows_and_heartbeats_arrive_while_the_run_is_live(folder, monkeypatch):
    monkeypatch.setattr(writer, "HEARTBEAT_INTERVAL", 0.1)
    run = stepwell.init("p", auto_log_cpu=False)
    run.log({"x": 1})
    eventually(lambda: stepwell.Project("p").query("SELECT * FROM metrics").num_rows)
    assert stepwell.Project("p").run(run.id).status == "running"
    beats = set()
    query = "SELECT heartbeat_at FROM stepwell_attempts"
    eventually(lambda: beats.update(sql(folder / "p.db", query)) or len(beats) > 3)


def test_many_segments_arrive_in_order_and_are_trimmed(folder, monkeypatch):
    monkeypatch.setattr("stepwell.kernel.journal.live._SPARE_SEGMENTS", 1)
    with stepwell.init("p") as run:
        for index in range(60_000):
            run.log({"i": index, "pad": "x" * 200})
        assert run.flush()
        assert len(list((folder / "journals" / "p").glob("*.journal"))) == 2
    assert [row["i"] for _, row in stored_rows(folder / "p.db")] == list(range(60_000))
    ids = sql(folder / "p.db", "SELECT log_id FROM metrics ORDER BY id")
    assert ids == sorted(set(ids))


def test_several_runs_in_one_process(folder):
    first, second = stepwell.init("p", "same"), stepwell.init("p", "same")
    first.log({"who": 1})
    stepwell.log({"who": 2})
    second.finish()
    assert stepwell.run is first
    stepwell.init("q", reinit=True)
    assert first.status == "finished"
    assert [run.summary for run in stepwell.Project("p").runs()] == [{"who": 1}, {"who": 2}]


def test_a_thread_keeps_to_the_run_that_it_started():
    started = threading.Barrier(4)

    def trial(number):
        stepwell.init("p", f"trial{number}")
        started.wait()
        stepwell.log({"number": number})
        stepwell.finish()

    threads = [threading.Thread(target=trial, args=[number]) for number in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    summaries = {run.name: run.summary for run in stepwell.Project("p").runs()}
    assert summaries == {f"trial{number}": {"number": number} for number in range(4)}


def test_a_row_logged_after_finish_is_kept(folder):
    with stepwell.init("p") as run:
        pass
    run.log({"late": 1})
    run.finish()
    assert stored_rows(folder / "p.db") == [(0, {"late": 1})]
    assert stepwell.Project("p").run(run.id).status == "finished"


def test_the_summary_holds_last_values_and_what_was_set():
    with stepwell.init("p") as run:
        run.log({"loss": 3.0, "eval": {"f1": 0.5}})
        run.log({"loss": 2.0})
        assert run.summary["loss"] == 2.0
        run.log({"best": 9})
        run.summary["loss"] = 0.0
        run.summary["best"] = np.float32(0.25)
        run.summary.update(gone=1)
        del run.summary["gone"]
        run.log({"loss": 1.0})
        for index in range(600):
            run.log({f"key{index}": index})
        expected = {"loss": 1.0, "eval/f1": 0.5, "best": 0.25}
        expected.update({f"key{index}": index for index in range(600)})
        assert dict(stepwell.summary) == expected
    assert stepwell.Project("p").run(run.id).summary == expected


def test_an_exception_in_a_with_block_fails_the_run():
    with pytest.raises(ZeroDivisionError), stepwell.init("p", "r"):
        _ = 1 / 0
    run = stepwell.Project("p").run("r")
    assert run.status == "failed"
    assert "ZeroDivisionError" in run.error


def test_ids_and_names_leave_random_state_alone():
    runs = []
    for _ in range(2):
        random.seed(0)
        np.random.seed(0)
        before = random.getstate(), np.random.get_state()[1].tolist()
        with stepwell.init("p") as run:
            runs.append(run)
        assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert runs[0].id != runs[1].id
    assert runs[0].name != runs[1].name


def test_misuse_gets_a_clear_error(folder):
    with pytest.raises(stepwell.UsageError, match=r"stepwell\.init"):
        stepwell.log({"x": 1})
    assert not hasattr(stepwell, "config")
    with pytest.raises(stepwell.UsageError, match="Did you mean 'name'"):
        stepwell.init("p", nmae="x")
    with pytest.raises(stepwell.UsageError, match="'never', 'allow' or 'must'"):
        stepwell.init("p", resume="sometimes")
    assert not folder.exists()
    with stepwell.init("p") as run, pytest.raises(stepwell.UsageError, match="not float"):
        run.log(0.5)


def test_a_wandb_script_runs(folder):
    done = python("""
        import stepwell as wandb
        wandb.login()
        for _ in range(2):
            wandb.init(project="p", entity="team", job_type="train", config={"lr": 1})
            wandb.config.update({"lr": 2}, allow_val_change=True)
            wandb.config.epochs = 3
            wandb.watch(object())
            wandb.log({"lr": wandb.config.lr})
            wandb.run.summary["best"] = 1
            wandb.finish()
    """)
    assert done.stderr.count("Ignoring entity=, job_type=") == 1
    run = stepwell.Project("p").runs()[-1]
    assert (run.config, run.summary) == ({"lr": 2, "epochs": 3}, {"lr": 2, "best": 1})


def test_logging_loads_nothing_heavy():
    done = python("""
        import json, sys, stepwell
        stepwell.init("p", config={"a": 1}); stepwell.log({"x": 1}); stepwell.finish()
        print(json.dumps(list(sys.modules)))
    """)
    heavy = {
        "numpy",
        "pyarrow",
        "rich",
        "click",
        "torch",
        "stepwell.api.project",
        "stepwell.transfer",
        "stepwell.reading",
    }
    assert not heavy & set(json.loads(done.stdout))


def test_every_public_name_can_be_imported_and_is_listed():
    python("""
        import stepwell
        assert set(stepwell.__all__) <= set(dir(stepwell))
        from stepwell import *
    """)


@pytest.mark.parametrize("name", ["my proj.v1", "é实验", "a#b%20c&d", "m_system", "-x"])
def test_an_ordinary_project_name_is_the_file_name(folder, name):
    with stepwell.init(name) as run:
        run.log({"x": 1})
    assert stored_rows(folder / f"{name}.db") == [(0, {"x": 1})]
    assert stepwell.Project(name).query("SELECT * FROM metrics").num_rows == 1


@pytest.mark.parametrize(
    "name",
    ["", "a/b", "../up", "a\\b", "what?", "CON", "nul.txt", "end.", " x", "x" * 201, "TAKEN"],
)
def test_an_unsafe_project_name_is_refused(folder, name):
    stepwell.init("taken").finish()
    before = set(folder.parent.rglob("*"))
    with pytest.raises(stepwell.UsageError, match="name"):
        stepwell.init(name)
    assert set(folder.parent.rglob("*")) == before


def test_the_data_folder_is_chosen_in_order(tmp_path, monkeypatch):
    def chosen(**options):
        with stepwell.init("p", **options) as run:
            return run.data_dir

    monkeypatch.setenv("TRACKIO_DIR", "theirs")
    assert chosen(dir="given") == tmp_path / "given"
    assert chosen() == tmp_path / "data"
    monkeypatch.delenv("STEPWELL_DIR")
    assert chosen() == tmp_path / "theirs"
    monkeypatch.delenv("TRACKIO_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert chosen().is_relative_to(tmp_path)
    assert "cache" not in str(chosen().relative_to(tmp_path)).lower()


def test_a_newer_format_is_refused_and_left_alone(folder):
    stepwell.init("p").finish()
    with sqlite3.connect(folder / "p.db") as db:
        db.execute("UPDATE project_metadata SET value = '99' WHERE key = 'stepwell_format'")
    db.close()
    before = (folder / "p.db").read_bytes()
    for action in (lambda: stepwell.init("p"), lambda: stepwell.Project("p").runs()):
        with pytest.raises(stepwell.StoreError, match=r"format 99.*Upgrade Stepwell"):
            action()
    assert (folder / "p.db").read_bytes() == before


def test_a_flood_of_rows_is_stored_in_order_and_leaves_the_switch_interval_alone():
    interval, count, padding = sys.getswitchinterval(), 30_000, "x" * 1000
    with stepwell.init("p") as run:
        for index in range(count):
            run.log({"index": index, "padding": padding})
    query = "SELECT step, json_extract(metrics, '$.index') FROM metrics ORDER BY id"
    rows = stepwell.Project("p").query(query)
    assert [column.to_pylist() for column in rows] == [list(range(count))] * 2
    assert sys.getswitchinterval() == interval
