"""However a process ends, its rows are stored once and its status is true."""

import os
import signal

import pytest

import stepwell
from tests.durability.interruptions import signalled_at
from tests.programs import cli, python, sql, start, stored_rows, wait

ROWS = [(index, {"i": index}) for index in range(500)]
TRAINING = """
import ctypes, os, signal, sys, time, stepwell
run = stepwell.init("p", "r", {"lr": 1})
for i in range(500):
    stepwell.log({"i": i})
run.config.lr = 2
run.alert("last words")
"""


def assert_whole(folder, status):
    run = stepwell.Project("p").run("r")
    assert (run.status, run.config) == (status, {"lr": 2})
    assert stored_rows(folder / "p.db") == ROWS
    assert sql(folder / "p.db", "SELECT title FROM alerts WHERE title != 'Run failed'") == [
        ("last words",)
    ]
    assert sql(folder / "p.db", "SELECT status FROM stepwell_attempts") == [(status,)]
    assert os.listdir(folder / "journals" / "p") == []


@pytest.mark.parametrize(
    ("ending", "code", "status"),
    [
        ("", 0, "finished"),
        ("sys.exit(0)", 0, "finished"),
        ("try: sys.exit(2)\nexcept SystemExit: pass", 0, "finished"),
        ("sys.exit(3)", 3, "failed"),
        ("exit(5)", 5, "failed"),
        ("try: 1 / 0\nexcept Exception: sys.exit(1)\nfinally: print()", 1, "failed"),
        ("with run: raise SystemExit(4)", 4, "failed"),
        ("raise SystemExit(0)", 0, "finished"),
        ("raise ValueError('boom')", 1, "failed"),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(9)", -signal.SIGINT, "failed"),
        ("sys.stderr.close()", 0, "finished"),
    ],
)
def test_an_ordinary_exit_leaves_everything_in_sqlite(folder, ending, code, status):
    python(TRAINING + ending, status=code)
    assert stored_rows(folder / "p.db") == ROWS  # before anything could replay
    assert_whole(folder, status)


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("os.killpg(0, signal.SIGTERM); time.sleep(9)", -signal.SIGTERM),
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("os._exit(7)", 7),
        ("ctypes.string_at(0)", -signal.SIGSEGV),
    ],
)
@pytest.mark.parametrize("mapped", [True, False], ids=["mapped", "written"])
def test_a_sudden_death_is_replayed(folder, ending, code, mapped):
    choice = f"from stepwell.kernel.storage import mounts; mounts.is_mappable = lambda _: {mapped}"
    python(choice + TRAINING + ending, status=code, start_new_session=True)
    assert_whole(folder, "crashed")


MOMENTS = [("alerts (id", 1), ("COMMIT", 1), ("REPLACE INTO stepwell_writers", 1), ("COMMIT", 2)]


@pytest.mark.parametrize("moment", MOMENTS, ids=str)
def test_a_kill_in_the_middle_of_a_commit(folder, moment):
    wait_for_flush = "from stepwell.kernel.tracking import writer; writer.COMMIT_INTERVAL = 99"
    python(
        signalled_at(*moment) + wait_for_flush + TRAINING + "run.flush()", status=-signal.SIGKILL
    )
    assert_whole(folder, "crashed")


def test_kills_in_the_middle_of_replays(folder):
    python(TRAINING + "os._exit(0)")
    opening = "import stepwell; stepwell.Project('p')"
    for moment in [
        ("COMMIT", 1),
        ("REPLACE INTO stepwell_w", 1),
        ("REPLACE INTO stepwell_attempts", 2),
    ]:
        python(signalled_at(*moment) + opening, status=-signal.SIGKILL)
    python("import os; os.unlink = lambda *a, **k: os._exit(9)\n" + opening, status=9)
    assert_whole(folder, "crashed")


def test_the_next_run_and_the_next_command_both_replay(folder):
    python(TRAINING + "os._exit(0)")
    stepwell.init("p").finish()
    assert stored_rows(folder / "p.db") == ROWS
    python(TRAINING.replace('"p"', '"q"') + "os._exit(0)")
    assert "\tcrashed\t" in cli("list", "runs", "--project", "q").stdout
    assert stored_rows(folder / "q.db") == ROWS


def test_a_crashed_run_can_be_resumed(folder):
    python(TRAINING + "os._exit(0)")
    with stepwell.init("p", "r", resume="must") as run:
        assert run.config == {"lr": 2}
        run.log({"i": 500})
    assert stored_rows(folder / "p.db") == [*ROWS, (500, {"i": 500})]
    assert stepwell.Project("p").run("r").status == "finished"


def test_a_crashed_run_can_be_deleted_and_a_live_one_cannot(folder):
    process = start(TRAINING + "run.flush(); print(flush=True); time.sleep(99)")
    process.stdout.readline()
    deleting = ("delete", "--project", "p", "--run", "r")
    assert "still running" in cli(*deleting, "--yes", status=1).stderr
    process.kill()
    wait(process, -signal.SIGKILL)
    assert "the crashed run 'r' with 500 rows (" in cli(*deleting, status=1).stderr
    cli(*deleting, "--yes")
    assert stepwell.Project("p").runs() == []
    assert stored_rows(folder / "p.db") == []


def test_no_signal_handler_is_installed():
    python("""
        import signal
        handlers = lambda: [signal.getsignal(number) for number in signal.valid_signals()]
        before = handlers()
        import stepwell
        stepwell.init("p").log({"x": 1})
        assert handlers() == before
    """)


@pytest.mark.parametrize("mapped", [True, False], ids=["mapped", "written"])
def test_a_signal_handler_can_log_and_finish_wherever_it_interrupts(folder, mapped):
    done = python(f"""
        import signal, sys, stepwell
        from stepwell.kernel.storage import mounts
        from stepwell.kernel.journal import live
        mounts.is_mappable = lambda _: {mapped}
        live._SMALLEST_SEGMENT = live._LARGEST_SEGMENT = 4000  # so that it interrupts rollovers
        run, handled, logged = stepwell.init("p", "r"), 0, 0
        def handler(*_):
            global handled
            run.log({{"handler": handled}})
            handled += 1
            if handled < 1500:
                return signal.setitimer(signal.ITIMER_REAL, 0.0001)
            run.finish(timeout=100)
            print(logged)
            sys.exit()
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        while True:
            run.log({{"loop": logged}})
            logged += 1
    """)
    rows = stored_rows(folder / "p.db")
    assert [row["handler"] for _, row in rows if "handler" in row] == list(range(1500))
    loop = [row["loop"] for _, row in rows if "loop" in row]
    assert loop == list(range(len(loop)))
    assert len(loop) - int(done.stdout) in (0, 1)
    assert len({step for step, _ in rows}) == len(rows)
    assert stepwell.Project("p").run("r").status == "finished"
