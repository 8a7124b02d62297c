"""What a job needs of a server when its machine goes away."""

import re
import signal
import time
from pathlib import Path

import pytest

import stepwell
from stepwell.kernel.tracking import live_run
from stepwell.plugin_api import editing
from stepwell_integrations.lake import store
from stepwell_integrations.remote import background, client
from tests.programs import start, wait


def test_files_written_into_the_runs_folder_are_sent_once(url, proxy, served):
    with stepwell.init("p", save_code=False) as run:
        Path(run.dir, "weights").mkdir()
        Path(run.dir, "weights/last.pt").write_text("trained")
        Path("notes.txt").write_text("saved by name")
        run.save("notes.txt")
    there = served / "media/p/files" / run.id
    assert (there / "weights/last.pt").read_text() == "trained"
    assert sum(call.body.count(b"saved by name") for call in proxy.calls("upload")) == 1


def test_the_summary_follows_a_run_between_machines(url):
    def attempt(machine, row):
        with stepwell.init("p", id="job", resume="allow", dir=machine) as run:
            before = dict(run.summary)
            run.log(row)
        return before

    attempt("a", {"best": 1, "first": float("inf")})
    assert attempt("b", {"best": 2}) == {"best": 1, "first": float("inf")}
    assert attempt("b", {"best": 3}) == {"best": 2, "first": float("inf")}
    assert attempt("a", {"best": 4}) == {"best": 3, "first": float("inf")}


def test_a_qualified_name_means_the_same_version_on_any_machine(url):
    names = {}
    for machine in "ab":
        with stepwell.init("p", dir=machine) as run:
            Path("model.bin").write_text(machine)
            names[machine] = run.log_artifact("model.bin", "model").qualified_name
    with stepwell.init("p") as run:
        for machine, name in names.items():
            assert Path(run.use_artifact(name).download(), "model.bin").read_text() == machine


def finish_with_a_checkpoint(options, **timeout):
    run = stepwell.init("p", save_code=False, **options)
    Path("model.bin").write_bytes(b"w" * (40 << 16))
    run.log_artifact("model.bin", "model")
    run.finish(**timeout)


@pytest.mark.parametrize("place", ["server", "lake"])
def test_finish_waits_for_as_long_as_bytes_move(request, monkeypatch, capsys, place):
    monkeypatch.setattr(live_run, "FINISH_TIMEOUT", 2.0)
    monkeypatch.setattr(background, "_QUIET_WAIT", 0.5)
    if place == "server":
        request.getfixturevalue("url")
        read = client._WatchedFile.read
        monkeypatch.setattr(client._WatchedFile, "read", lambda *a: time.sleep(0.08) or read(*a))
    else:
        copy = store.Store._copy

        class Slow:
            def __init__(self, source):
                self.read = lambda size: time.sleep(0.08) or source.read(1 << 16)

        monkeypatch.setattr(store.Store, "_copy", lambda s, source, to: copy(s, Slow(source), to))
    finish_with_a_checkpoint({"lake": "lake"} if place == "lake" else {})
    said = capsys.readouterr().err
    assert said.count("Waiting to send") == 1
    assert "yet to send" not in said
    assert not stepwell.Outbox.waiting(stepwell.Project("p"))


@pytest.mark.parametrize("timeout", [{}, {"timeout": 1}], ids=["stalled", "timeout"])
def test_finish_gives_up_on_a_stall_or_at_its_timeout(url, proxy, monkeypatch, capsys, timeout):
    monkeypatch.setattr(live_run, "FINISH_TIMEOUT", 1000 if timeout else 1)
    proxy.fault = lambda request: "hang" if request.path == "/api/upload" else None
    finish_with_a_checkpoint({}, **timeout)
    assert "yet to send" in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["run.finish()", ""], ids=["finish", "exit"])
def test_ctrl_c_ends_the_wait(url, proxy, ending):
    proxy.fault = lambda request: "hang"
    script = f"""
        import stepwell
        from stepwell_integrations.remote import background
        background._QUIET_WAIT = 0
        run = stepwell.init("p", "sent")
        other = stepwell.init("p", "local", server_url="", reinit="create_new")
        run.log(dict(loss=1))
        {ending}
    """
    job = start(script)
    assert any("Waiting to send" in line for line in job.stderr)
    job.send_signal(signal.SIGINT)
    assert "yet to send" in wait(job, -signal.SIGINT if ending else 0).stderr
    statuses = [run.status for run in stepwell.Project("p").runs()]
    assert statuses == ["finished", "failed" if ending else "finished"]


def test_an_id_that_the_server_has_is_refused(url):
    stepwell.init("p", id="r", dir="a").finish()
    with pytest.raises(stepwell.UsageError, match="the id 'r' exists"):
        stepwell.init("p", id="r", dir="b")


def test_sync_names_the_runs_that_were_deleted_on_the_server(url, served, capsys):
    for name in ("kept", "deleted", "binned"):
        with stepwell.init("p", name) as run:
            run.log({"x": 1})
    stepwell.Project("p", served).delete_run("deleted")
    editing.bin_runs(stepwell.Project("p", served), ["binned"])
    stepwell.sync("p", server_url=url)
    assert re.findall(r"'(\w+)' was deleted on", capsys.readouterr().err) == ["deleted", "binned"]
    assert [run.name for run in stepwell.Project("p", served).runs()] == ["kept"]
