import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import stepwell
from stepwell.plugin_api.watching import FolderWatcher
from stepwell_integrations.alerts import watcher
from stepwell_integrations.supervisor import causes
from tests.failures.terminals import Terminal
from tests.programs import cli, eventually, python, sql, start, wait
from tests.servers import serve

STEPWELL = str(Path(sys.executable).with_name("stepwell"))
RUN = [STEPWELL, "run", "--"]
BEGIN = """
import ctypes, os, signal, subprocess, sys, time, stepwell
print("before init")
run = stepwell.init("p", "r")
run.log({"loss": 1.0})
print("last words", flush=True)
"""


@pytest.fixture
def posts(monkeypatch):
    """What a webhook has been sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("STEPWELL_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/")
        yield received
        server.shutdown()


def the_run():
    return stepwell.Project("p").run("r")


def output():
    return stepwell.Project("p").console("r").splitlines()


def until_line(process, text):
    assert any(text in line for line in process.stdout)


def test_a_failure_sends_one_alert_and_a_stop_none(posts, capsys):
    python(BEGIN + "raise ValueError('too big\\nsee the manual')", status=1)
    [post] = posts
    assert (post["title"], post["level"], post["run"]) == ("Run failed", "error", "r")
    assert post["text"].startswith("ValueError: too big\n\nTraceback")
    assert post["text"].endswith("Last output:\nlast words")
    [listed] = json.loads(cli("list", "runs", "-p", "p", "--json").stdout)["details"]
    [(logged_at,)] = sql(os.environ["STEPWELL_DIR"] + "/p.db", "SELECT timestamp FROM metrics")
    assert (listed["cause"], listed["last_row_at"]) == ("ValueError: too big", logged_at)
    stepwell.init("p").finish(stopped="pruned")
    stepwell.init("p", alert_on_trouble=False).finish(exit_code=2)
    with pytest.raises(KeyboardInterrupt), stepwell.init("p"):
        raise KeyboardInterrupt
    assert len(posts) == 1


@pytest.mark.parametrize(
    ("death", "status", "state", "cause"),
    [
        ("ctypes.string_at(0)", -11, "crashed", "Killed by SIGSEGV (Segmentation fault)"),
        ("os.kill(os.getpid(), 9)", -9, "crashed", "Killed by SIGKILL"),
        ("os.kill(os.getppid(), 15); time.sleep(60)", -15, "crashed", "Killed by SIGTERM"),
        ("os._exit(7)", 7, "crashed", "Exit status 7"),
        ("run.finish(); sys.exit(3)", 3, "finished", "Exit status 3"),
        (
            "import resource as r; r.setrlimit(r.RLIMIT_AS, (8 << 30,) * 2); bytearray(9 << 30)",
            *(1, "failed", "MemoryError"),
        ),
    ],
)
def test_a_watched_death_has_its_cause_its_output_and_one_alert(posts, death, status, state, cause):
    folder_watcher = FolderWatcher(grace=0)
    native = "os.environ['A_SECRET'] = 'set late 123'; subprocess.run('echo $A_SECRET', shell=True)"
    done = python(f"{BEGIN}{native}\n{death}", prefix=RUN, status=status)
    folder_watcher.look()
    assert done.stdout == "before init\nlast words\nset late 123\n"
    assert output()[:3] == ["before init", "last words", "<redacted>"]
    [post] = posts
    assert (the_run().status, post["text"].splitlines()[0]) == (state, cause)
    assert "last words" in post["text"]
    assert ("in string_at" in post["text"]) == (status == -11)


def test_a_worker_of_torchrun_gets_its_own_cause(posts):
    source = """
        import ctypes, os, time, stepwell
        run = stepwell.init("p", "r")
        if os.environ["RANK"] == "1":
            while not os.path.exists("logged"):
                time.sleep(0.02)
            ctypes.string_at(0)
        run.log({"loss": 1.0})
        open("logged", "w").close()
        time.sleep(60)
    """
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    address = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    python(source, prefix=[*RUN, *torchrun, *address], status=1)
    [post] = posts
    assert post["text"].startswith("Killed by SIGSEGV")
    assert "in string_at" in the_run().error


def test_preemption_is_a_stop(posts, monkeypatch):
    Path("scontrol").write_text("#!/bin/sh\necho JobState=RUNNING PreemptTime=2027-01-01T00:00\n")
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    python(BEGIN + "os.kill(os.getppid(), 15); time.sleep(60)", prefix=RUN, status=-15)
    assert (the_run().status, the_run().error, posts) == ("stopped", "pre-empted", [])


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.events"), ("4:memory:/job", "memory/job/memory.oom_control")],
)
def test_the_kernels_count_tells_a_kill_for_memory(tmp_path, monkeypatch, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("oom_kill_disable 0\noom 5\noom_kill 2\n")
    (tmp_path / "own").write_text(f"3:cpu:/\n{line}\n")
    monkeypatch.setattr(causes, "CGROUPS", tmp_path)
    monkeypatch.setattr(causes, "OWN_CGROUPS", tmp_path / "own")
    assert causes.oom_kills() == 2
    assert causes.find_cause(137, False, "", True).text.startswith("Out of memory")
    assert causes.find_cause(1, True, "", True).text == "Exit status 1"


def test_a_terminal_input_and_ctrl_c_reach_the_job_once():
    Path("job.py").write_text(
        BEGIN
        + """
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
print("size", os.get_terminal_size(1).columns, sys.stderr.isatty(), input("name? "))
while not got:
    time.sleep(0.01)
time.sleep(0.5)
print("interrupts", len(got))
"""
    )
    terminal = Terminal(*RUN, sys.executable, "job.py")
    terminal.read_until(b"name? ")
    terminal.type(b"ada\n")
    terminal.read_until(b"size 111 True ada\r\n")
    terminal.type(b"\x03")
    assert b"interrupts 1\r\n" in terminal.read_until()
    assert (terminal.process.wait(), the_run().status) == (0, "finished")
    assert (output().count("last words"), output()[-1]) == (1, "interrupts 1")


def test_the_job_outlives_its_supervisor():
    job = start(BEGIN + "input(); print('x' * 300_000); run.log({'loss': 0.5})", prefix=RUN)
    until_line(job, "last words")
    job.kill()
    job.wait()
    assert job.communicate("\n")[0] == "x" * 300_000 + "\n"
    assert (the_run().status, the_run().summary["loss"]) == ("finished", 0.5)


def test_each_run_of_a_job_gets_its_own_output_and_a_missing_command_127():
    source = """
        import os, stepwell
        for name in "abc":
            with stepwell.init("p", name):
                os.write(1, f"in {name}\\n".encode())
    """
    python(source, prefix=RUN)
    assert [stepwell.Project("p").console(name) for name in "abc"] == ["in a\n", "in b\n", "in c\n"]
    assert subprocess.run([*RUN, "./absent"], capture_output=True).returncode == 127


def test_a_stall_and_then_a_crash_reach_the_runs_server(posts, tmp_path, monkeypatch):
    with serve(tmp_path / "served") as server:
        monkeypatch.setenv("STEPWELL_SERVER_URL", server.url)
        job = start(BEGIN + "time.sleep(60)", prefix=[STEPWELL, "run", "--stall", "0.5", "--"])
        eventually(lambda: posts)
        time.sleep(0.5)
        job.terminate()
        wait(job, -signal.SIGTERM)
    served = stepwell.Project("p", tmp_path / "served")
    assert served.run("r").error == "Killed by SIGTERM"
    assert [alert.title for _, alert in served.alerts()] == ["Run stalled", "Run crashed"]
    assert [post["title"] for post in posts] == ["Run stalled", "Run crashed"]


def test_servers_tell_once_of_a_job_that_vanished(posts, folder, monkeypatch):
    python(BEGIN.replace('"r"', '"old"') + "os._exit(1)", status=1)
    monkeypatch.setattr(watcher, "INTERVAL", 0.05)
    with serve(folder), serve(folder):
        python(BEGIN + "os.kill(os.getpid(), 9)", status=-9)
        eventually(lambda: posts)
        time.sleep(0.3)
    assert [(post["run"], post["title"]) for post in posts] == [("r", "Run crashed")]
    assert posts[0]["text"].endswith("last words")


@pytest.mark.parametrize(
    ("pause", "silence", "prints", "stalled"),
    [
        *[(1, 14, False, False), (1, 16, False, True), (1, 16, True, False), (1, 61, True, True)],
        *[(60, 170, False, False), (60, 190, False, True)],
    ],
)
def test_a_stall_is_judged_by_the_runs_own_rhythm(folder, pause, silence, prints, stalled):
    def minutes_ago(count):
        return time.strftime("%FT%T.000000+00:00", time.gmtime(time.time() - 60 * count))

    with stepwell.init("p", "r") as run:
        for _ in range(3):
            run.log({"loss": 1.0})
        print("evaluating" * prints, end="\n" * prints)
        run.flush()
        for step, age in enumerate((silence + 1 + pause, silence + 1, silence)):
            query = "UPDATE metrics SET timestamp = ? WHERE step = ?"
            sql(folder / "p.db", query, minutes_ago(age), step)
        began = minutes_ago(silence + pause + 2)
        sql(folder / "p.db", "UPDATE stepwell_attempts SET started_at = ?", began)
        for _ in range(2):
            FolderWatcher().look()
    assert [alert.title for _, alert in stepwell.Project("p").alerts()] == ["Run stalled"] * stalled


@pytest.mark.parametrize("death", ["ctypes.string_at(0)", "os.kill(os.getpid(), 9)"])
def test_an_alert_ends_with_the_line_that_a_death_cut_short(posts, death):
    source = f"{BEGIN}sys.stderr.write('Loading shard 7'); sys.stderr.flush(); {death}"
    python(source, prefix=RUN, status=-9 if "kill" in death else -11)
    [post] = posts
    assert post["text"].endswith("\nLoading shard 7")
    assert "Loading shard 7" in output()
