import fcntl
import os
import sqlite3
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest

import stepwell
from stepwell.kernel.state import replay
from tests.programs import python, sql, stored_rows


def test_64_processes_start_at_once_on_an_empty_folder(folder):
    done = python("""
        import multiprocessing, stepwell
        def work(name, barrier):
            barrier.wait()
            stepwell.init("p", name)
            for index in range(50):
                stepwell.log({"i": index})
            stepwell.finish(timeout=200)
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(64)
        workers = [context.Process(target=work, args=[str(n), barrier]) for n in range(64)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
    """)
    assert [line for line in done.stderr.splitlines() if "Started run" not in line] == []
    assert len(stored_rows(folder / "p.db")) == 64 * 50
    counts = sql(folder / "p.db", "SELECT count(DISTINCT step) FROM metrics GROUP BY run_id")
    assert counts == [(50,)] * 64
    assert [run.status for run in stepwell.Project("p").runs()] == ["finished"] * 64


def test_threads_share_the_automatic_steps(folder):
    def train(thread):
        for index in range(3000):
            stepwell.log({"thread": thread, "i": index})

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with stepwell.init("p"):
            threads = [threading.Thread(target=train, args=[number]) for number in range(8)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
    finally:
        sys.setswitchinterval(usual)
    rows = stored_rows(folder / "p.db")
    assert [step for step, _ in rows] == list(range(24_000))
    assert len({tuple(row.values()) for _, row in rows}) == 24_000


@contextmanager
def write_transaction(folder):
    with closing(sqlite3.connect(folder / "p.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def lock_file(folder):
    with open(folder / "p.lock") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@pytest.mark.parametrize("held", [write_transaction, lock_file])
def test_a_held_lock_stops_neither_log_nor_finish(folder, held):
    stepwell.init("p").finish()
    with held(folder):  # until the child has ended, so the child cannot be waiting for it
        done = python("""
            import resource, time, stepwell
            peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            run, before = stepwell.init("p", "r", auto_log_cpu=False), peak()
            for index in range(20_000):
                run.log({"i": index, "pad": "x" * 5000})
            start = time.monotonic()
            run.finish(timeout=1)
            assert time.monotonic() - start < 10
            assert peak() - before < 40, "100 MB of rows must not wait in memory"
        """)
    assert "20,00" in done.stderr
    assert "are still in the journal" in done.stderr
    assert stepwell.Project("p").run("r").status == "finished"
    query = "SELECT count(*), count(DISTINCT step) FROM metrics"
    assert sql(folder / "p.db", query) == [(20_000, 20_000)]


def test_a_live_run_catches_up_when_the_lock_is_released(folder):
    run = stepwell.init("p")
    run.flush()
    with write_transaction(folder):
        run.log({"x": 1})
        assert not run.flush(timeout=0.6)
    assert run.flush()
    assert stored_rows(folder / "p.db") == [(0, {"x": 1})]


def test_a_long_read_holds_nothing_up(folder):
    stepwell.init("p").finish()
    with closing(sqlite3.connect(folder / "p.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM metrics").fetchone() == (0,)
        python("""
            import stepwell
            run = stepwell.init("p")
            for index in range(30_000):
                run.log({"pad": "x" * 1000})
        """)
        assert sql(folder / "p.db", "SELECT count(*) FROM metrics") == [(30_000,)]
        assert reader.execute("SELECT count(*) FROM metrics").fetchone() == (0,)


def test_a_run_that_is_only_in_a_journal_can_be_resumed_under_a_lock(folder, monkeypatch, capsys):
    monkeypatch.setattr(replay, "_WAIT", 0.1)
    stepwell.init("p").finish()
    with write_transaction(folder):
        python("import os, stepwell; stepwell.init('p', 'r', {'lr': 1}).log({}, 7); os._exit(0)")
        assert len(stepwell.Project("p").runs()) == 1
        assert "are not shown" in capsys.readouterr().err
        run = stepwell.init("p", "r", resume="must")
        assert (run.step, run.config) == (8, {"lr": 1})
        run.config.lr = 2
    run.finish()
    stored = stepwell.Project("p").run("r")
    assert (stored.status, stored.config, len(stored.attempts)) == ("finished", {"lr": 2}, 2)
    assert os.listdir(folder / "journals" / "p") == []


def test_readers_never_take_a_starting_or_ending_run_for_crashed():
    stepwell.init("p").finish()
    stop, seen = time.monotonic() + 2, set()

    def read():
        while time.monotonic() < stop:
            seen.update(run.status for run in stepwell.Project("p").runs())

    reader = threading.Thread(target=read)
    reader.start()
    while time.monotonic() < stop:
        with stepwell.init("p") as run:
            run.flush()
    reader.join()
    assert seen == {"running", "finished"}
