import math
import pickle
import time
from pathlib import Path

import pytest

import stepwell
from stepwell.kernel.records.model import timestamp
from stepwell.kernel.state.runs import SILENCE
from stepwell_integrations.remote.sending import rows
from tests.interop.logging_script import MESSAGES, PIXELS, log_project
from tests.programs import eventually, python, skewed, sql
from tests.remote.proxy import Proxy
from tests.remote.stores import TOKENS, command, contents, pending, steps
from tests.servers import serve


def on_server(served, run="r"):
    try:
        return stepwell.Project("p", served).run(run)
    except stepwell.NotFoundError:
        return None


def test_everything_travels(url, folder, served):
    log_project(stepwell, "p")
    assert contents(served) == contents(folder)
    assert len(steps(served)) == 10
    assert pending() == []
    for table in ("metrics", "system_metrics", "alerts", "traces", "pending_uploads"):
        for place in (folder, served):
            assert sql(place / "p.db", f"SELECT * FROM {table} WHERE space_id NOT NULL") == []


def test_awkward_values_arrive_as_they_were_stored(url, folder, served):
    trace = stepwell.Trace(MESSAGES, {"shot": stepwell.Image(PIXELS)})
    deep = 1
    for _ in range(63):
        deep = [deep]
    config = {"seed": 2**80, "limit": math.inf}
    with stepwell.init("p é.1", "a/b: 'c'", config, tags=["x"], parent="earlier") as run:
        run.log({"big": 10**30, "nan": math.nan, "text": "\n\x1e\0\u2028", "deep": deep}, step=-5)
        run.log({"chats": [trace, "plain", trace]}, step=2**62)
        run.summary["best"] = stepwell.Image(PIXELS)
    assert contents(served, "p é.1") == contents(folder, "p é.1")
    assert len(list((served / "media").rglob("*.png"))) == 2


def test_a_live_run_is_seen_as_it_goes(url, served):
    run = stepwell.init("p", "r", {"lr": 1, "gone": 2})
    run.log({"loss": 1})
    eventually(lambda: steps(served) == [0])
    assert (on_server(served).status, on_server(served).config) == ("running", run.config)
    run.config["lr"] = 3
    del run.config["gone"]
    eventually(lambda: on_server(served).config == {"lr": 3})
    run.finish(error=ValueError("diverged"))
    assert on_server(served).status == "failed"
    assert "diverged" in on_server(served).error


def test_a_silent_run_counts_as_crashed_until_it_is_heard_again(url, served, monkeypatch):
    monkeypatch.setattr(rows, "HEARTBEAT_INTERVAL", 1e6)
    stepwell.init("p", "r")
    eventually(lambda: on_server(served))
    long_ago = timestamp(time.time() - SILENCE - 1)

    def fall_silent():
        sql(served / "p.db", "UPDATE stepwell_attempts SET heard_at = ?", long_ago)
        return on_server(served).status == "crashed"

    eventually(fall_silent)
    monkeypatch.setattr(rows, "HEARTBEAT_INTERVAL", 0)
    eventually(lambda: on_server(served).status == "running")
    stepwell.finish()


def test_batches_are_compressed(url, proxy, folder):
    with stepwell.init("p") as run:
        for step in range(5000):
            run.log({"loss": 1 / (step + 1)})
    [(stored,)] = sql(
        folder / "p.db", "SELECT sum(length(metrics || log_id || timestamp)) FROM metrics"
    )
    assert sum(len(request.body) for request in proxy.seen) < stored / 2


def test_rows_and_files_wait_under_their_markers(url, proxy, folder, served, impatient, capsys):
    proxy.fault = lambda request: "drop"
    Path("model.bin").write_text("weights")
    with stepwell.init("p", "r", server_url=f"{url}/?write_token={TOKENS.write}") as run:
        run.log({"picture": stepwell.Image(PIXELS), "chat": stepwell.Trace(MESSAGES)})
        run.alert("Plateau")
        run.log_artifact("model.bin")
    said = capsys.readouterr().err
    assert said.count("Cannot reach") == 1
    assert "2 files, 1 artifact record, its config and status" in said
    assert "stepwell sync --project p" in said
    for table in ("metrics", "alerts", "traces", "pending_uploads"):
        assert sql(folder / "p.db", f"SELECT DISTINCT space_id FROM {table}") == [(url,)]
    uploads = sql(folder / "p.db", "SELECT kind, file_path FROM pending_uploads ORDER BY kind")
    assert [kind for kind, path in uploads if Path(path).is_file()] == ["artifact_blob", "media"]
    [waiting] = pending()
    assert (waiting["run"], waiting["destination"], waiting["files"]) == ("r", url, 2)
    assert url in command("status").stdout
    with pytest.raises(stepwell.StepwellError, match="still waits"):
        stepwell.sync()

    proxy.fault = lambda request: None
    moved = folder.rename(folder.with_name("moved"))
    assert command("sync", "--dir", moved).stdout == f"Sent to {url}\n"
    assert contents(served) == contents(moved)
    assert pending() == []
    assert "Nothing is waiting" in command("sync").stderr


def test_what_waits_can_be_cancelled(url, proxy, folder, impatient):
    proxy.fault = lambda request: 503
    log_project(stepwell, "p")
    before = contents(folder)
    command("status", "--project", "p", "--run", "base", "--cancel")
    assert [each["run"] for each in pending()] == ["tuned", "prepare"]
    assert contents(folder) == before


def test_runs_made_offline_are_sent_by_sync(proxy, folder, served):
    log_project(stepwell, "p")
    address = f"{proxy.url}?write_token={TOKENS.write}"
    command("sync", "--project", "p", "--server-url", address, "--run", "prepare")
    assert [run.name for run in stepwell.Project("p", served).runs()] == ["prepare"]
    for _ in range(2):
        command("sync", "--project", "p", "--server-url", address)
        assert contents(served) == contents(folder)
    assert pending() == []


def test_sync_to_a_wrong_address_marks_nothing(proxy):
    stepwell.init("p").finish()
    with pytest.raises(stepwell.StepwellError, match="refused access"):
        stepwell.sync("p", server_url=proxy.url)
    assert pending() == []


def test_a_killed_run_is_sent_later_with_the_token_that_it_had(proxy, folder, served):
    source = """
        import os, sys, stepwell
        run = stepwell.init("p", "r", server_url=sys.argv[1])
        for step in range(3000):
            run.log({"loss": step})
        if not os.fork():
            run.log({"loss": -1}, step=-1)
            os._exit(0)
        os.wait()
        os.kill(os.getpid(), 9)
    """
    python(source, f"{proxy.url}?write_token={TOKENS.write}", status=-9)
    assert stepwell.sync() == proxy.url
    assert sorted(steps(served)) == list(range(-1, 3000))
    assert contents(served) == contents(folder)
    assert on_server(served).status == "crashed"


def test_the_rows_of_an_unpickled_run_travel_too(url, folder, served):
    with stepwell.init("p", "r") as run:
        copy = pickle.loads(pickle.dumps(run))
        copy.log({"loss": 1})
        copy.finish()
    assert steps(served) == [0]
    assert contents(served) == contents(folder)


def test_a_run_resumes_on_another_machine(url, served, tmp_path):
    with stepwell.init("p", "r", {"lr": math.inf}, group="g") as first:
        for _ in range(5):
            first.log({"loss": 1})
    with stepwell.init("p", "r", {"more": 1}, resume="must", dir=tmp_path / "b") as second:
        assert (second.id, second.step, second.group) == (first.id, 5, "g")
        assert second.config == {"lr": math.inf, "more": 1}
        second.log({"loss": 2})
    with stepwell.init("p", id=first.id, resume="must", from_step=3) as third:
        assert third.config == second.config
        third.log({"loss": 3})
    assert stepwell.Project("p", served).series("r", "loss")["value"].to_pylist() == [1, 1, 1, 3]
    assert len(on_server(served).attempts) == 3
    with pytest.raises(stepwell.NotFoundError):
        stepwell.init("p", "other", resume="must")


def test_what_is_done_on_the_server_stays_done(url, served):
    with stepwell.init("p", "r") as run:
        run.log({"loss": 1})
        eventually(lambda: steps(served))
    project = stepwell.Project("p", served)
    project.rename_run("r", "better")
    project.tag_run("better", add=["keep"])
    stepwell.sync("p", server_url=url)
    assert (project.run(run.id).name, project.run(run.id).tags) == ("better", ("keep",))
    project.delete_run(run.id)
    stepwell.sync("p", server_url=url)
    assert project.runs() == []
    with stepwell.init("p", id=run.id, resume="allow") as again:
        again.log({"loss": 2})
    assert steps(served) == [1]


@pytest.mark.parametrize(
    ("arguments", "variables", "expected"),
    [
        ({}, {"TRACKIO_SERVER_URL": "{}/"}, "{}"),
        ({}, {"STEPWELL_SERVER_URL": "{}/a", "TRACKIO_SPACE_ID": "{}/b"}, "{}/a"),
        ({}, {"STEPWELL_SERVER_URL": "{}/a", "STEPWELL_SPACE_ID": "{}/b"}, "{}/b"),
        ({"server_url": "{}/a"}, {"STEPWELL_SPACE_ID": "{}/b"}, "{}/a"),
        ({"server_url": ""}, {"STEPWELL_SERVER_URL": "{}"}, None),
    ],
)
def test_where_a_run_goes(arguments, variables, expected, proxy, monkeypatch, folder):
    proxy.fault = lambda request: 401
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy.url))
    with stepwell.init("p", **{k: v.format(proxy.url) for k, v in arguments.items()}) as run:
        run.log({"loss": 1})
    marker = expected and expected.format(proxy.url)
    assert sql(folder / "p.db", "SELECT space_id FROM metrics") == [(marker,)]


@pytest.mark.parametrize(
    "arguments",
    [
        {"server_url": "host:7860?write_token=secret"},
        {"server_url": "http://host:port/?write_token=secret"},
        {"server_url": "file:///secret"},
        {"space_id": "secret"},
        {"space_id": "a/b", "server_url": "http://127.0.0.1/?write_token=secret"},
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(arguments):
    with pytest.raises(stepwell.UsageError) as error:
        stepwell.init("p", **arguments)
    assert "secret" not in str(error.value)


def test_a_server_of_the_runs_own_folder_is_sent_nothing(folder):
    with serve(folder) as server, Proxy(server.port) as proxy:
        with stepwell.init("p", config={"lr": 1}, server_url=proxy.url) as run:
            Path("model.bin").write_text("weights")
            run.log({"loss": 1})
            run.save("model.bin")
            run.log_artifact("model.bin")
            eventually(lambda: not pending())
            assert run.use_artifact("model.bin").version == "v0"
            run.config["lr"] = 2
        calls = {each.path for each in proxy.seen}
    assert calls == {"/version", "/api/stepwell_sees", "/api/stepwell_read"}
    assert (pending(), steps(folder), list(folder.glob(".probe-*"))) == ([], [0], [])
    [stored] = stepwell.Project("p").runs()
    assert (stored.config, stored.status) == ({"lr": 2}, "finished")


def test_a_bad_address_in_the_environment_is_named(monkeypatch):
    monkeypatch.setenv("STEPWELL_SERVER_URL", "127.0.0.1:7860")
    with pytest.raises(stepwell.UsageError, match="In STEPWELL_SERVER_URL"):
        stepwell.init("p")


def test_names_tags_and_notes_arrive(url, folder, served):
    with stepwell.init("p", "r", tags=["a"], notes="first") as run:
        run.log({"loss": 1})
        eventually(lambda: steps(served))
        run.name, run.tags, run.notes = "better", ["b", "c"], "second"
    assert (on_server(served, run.id).name, on_server(served, run.id).tags) == (
        "better",
        ("b", "c"),
    )
    assert sql(served / "p.db", "SELECT notes FROM stepwell_runs") == [("second",)]
    stepwell.Project("p").rename_run(run.id, "best")
    assert [each["state"] for each in pending()] == [True]
    stepwell.sync()
    assert contents(served) == contents(folder)


@pytest.mark.parametrize("is_down", [True, False])
def test_a_resume_on_a_new_machine(url, proxy, served, tmp_path, is_down):
    with stepwell.init("p", "r", id="id") as run:
        for _ in range(6):
            run.log({"loss": 1})
        run.finish(error="lost its node")
    source = """
from stepwell_integrations.remote import retries
retries.PATIENCE = 0
import stepwell
with stepwell.init("p", id="id", resume="allow", dir="b") as run:
    for step in range(3):
        run.log({"loss": 2}, step)
"""
    proxy.fault = lambda request: 503 if is_down else None
    python(skewed(0 if is_down else -120) + source)
    proxy.fault = lambda request: None
    stepwell.sync(dir="b")
    values = stepwell.Project("p", served).series("id", "loss")["value"].to_pylist()
    assert values == [1] * (6 if is_down else 3) + [2] * 3
    assert (on_server(served, "id").name, on_server(served, "id").status) == ("r", "finished")


def test_a_server_of_another_version_is_spoken_to_as_trackio(url, proxy, served, monkeypatch):
    monkeypatch.setattr("stepwell_integrations.remote.client.VERSION", 99)
    with stepwell.init("p", "r", {"lr": 1}) as run:
        run.log({"loss": 1})
        eventually(lambda: steps(served))
        run.name = "better"
    assert (on_server(served, "better").config, pending()) == ({"lr": 1}, [])
    assert not [each.path for each in proxy.seen if "stepwell_" in each.path]
