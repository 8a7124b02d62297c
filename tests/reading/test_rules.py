"""The rules on order, attempts and forks, on made-up histories that real runs would take long to
produce: skewed clocks, attempts side by side, and rows that arrive in any order."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import stepwell
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.state.succession import StoredAttempt
from stepwell.reading import source
from tests.reading import plain
from tests.reading.test_cache import check_curves, small_segments, spelled  # noqa: F401
from tests.strategies import same


def stamp(seconds):
    moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    return moment.isoformat(timespec="microseconds")


class MadeUp:
    def __init__(self, seed):
        self.random, self.now = random.Random(seed), 0
        self.runs, self.rows, self.writers = [], [], []
        for _ in range(self.random.randint(2, 9)):
            if not self.runs or self.random.random() < 0.35:
                self.add_run()
            self.add_attempt(self.random.choice([self.runs[-1], self.random.choice(self.runs)]))
        self.runs = [run for run in self.runs if run.attempts]

    def add_run(self):
        name, parent = f"r{len(self.runs)}", self.random.choice([None, *self.runs, *self.runs])
        run = StoredRun(name, name, stamp(self.now), None, (), parent and parent.id, {}, {}, [])
        self.runs.append(run._replace(fork_step=parent and self.random.randrange(8)))

    def add_attempt(self, run):
        choice, shift = self.random.choice, self.random.choice([0, 0, 120, -50])
        writer, self.now = f"{self.random.getrandbits(64):016x}", self.now + choice([1, 3, 30])
        began = stamp(self.now - shift)
        status = stepwell.Status(choice(["finished", "finished", "crashed"]))
        earlier = tuple(each.id for each in run.attempts if self.random.random() < 0.7)
        from_step = choice([None, None, None, 0, 4])
        facts = (
            began,
            began,
            None,
            from_step,
            None,
            shift * 10**6,
            earlier,
            choice([1, 1, 0]) == 1,
        )
        run.attempts.append(StoredAttempt(f"attempt-{writer}", status, *facts))
        self.writers.append((writer, run.attempts[-1].id))
        step, time = choice([0, 3, 5, 7]), self.now - shift
        for sequence in range(choice([1, 1, 3, 8, 12])):
            keys = self.random.sample(["a", "b", "c"], choice([1, 2, 3, 3]))
            row = {key: self.random.randrange(1000) + 0.5 for key in keys}
            log_id = None if self.random.random() < 0.05 else f"{writer}-{sequence:012d}"
            self.rows.append((run.id, run.name, stamp(time), step, spelled(row), log_id))
            step, time = min(step + choice([1, 1, 1, 0]), 7), time + choice([1, 1, 1, 0, -2])


def store(database, rows):
    insert = "INSERT INTO metrics (run_id, run_name, timestamp, step, metrics, log_id)"
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.executemany(f"{insert} VALUES (?, ?, ?, ?, ?, ?)", rows)


@pytest.fixture
def database(folder):
    stepwell.init("p", auto_log_cpu=False, auto_log_gpu=False).finish()
    return folder / "p.db"


@pytest.mark.parametrize("seed", range(30))
def test_every_answer_follows_the_rules(seed, database, monkeypatch):
    made = MadeUp(seed)
    monkeypatch.setattr(source, "stored_runs", lambda *_: made.runs)
    monkeypatch.setattr(source, "configured_runs", lambda *_: {})
    with closing(sqlite3.connect(database)) as db, db:
        insert = "INSERT INTO stepwell_writers (writer_id, attempt_id, segment, line, byte)"
        db.executemany(f"{insert} VALUES (?, ?, 0, 0, 0)", made.writers)
    if seed % 2:
        made.rows.sort(key=lambda row: made.random.random() < 0.3)  # a torn copy, then the whole
    project = stepwell.Project("p")
    while made.rows:
        count = made.random.choice([1, 2, 5, 15])
        store(database, made.rows[:count])
        del made.rows[:count]
        shown = plain.Shown(database, made.runs)
        check_summaries(project, shown)
    check_curves(project, {run.id: shown.curves(run) for run in made.runs})
    check_history(project, shown)
    check_hidden(project, shown)


def check_summaries(project, shown):
    with project.snapshot() as snapshot:
        summaries = snapshot.summaries()
    for run in shown.runs.values():
        summary, curves = summaries[run.id], shown.curves(run)
        assert set(summary.keys) == curves.keys()
        assert summary.last_step == max((row.step for row, _ in shown.visible(run)), default=None)
        for key, points in curves.items():
            low, high = (pick(points, key=lambda point: point[1])[::-1] for pick in (min, max))
            assert summary.stats(key) == (*points[-1][::-1], len(points), *low, *high, 0)


def check_history(project, shown):
    expected = [
        {"run_id": run.id, "step": row.step, **{key: row.values[key] for key in keys}}
        for run in shown.runs.values()
        for row, keys in shown.visible(run)
        if keys
    ]
    table = project.history().drop_columns(["run_name", "timestamp"])
    found = [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()]
    assert same(found, expected)


def check_hidden(project, shown):
    own = (shown.visible(run._replace(fork_step=None)) for run in shown.runs.values())
    expected = [
        (row.run_id, key, row.values[key]) for rows in own for row, ks in rows for key in ks
    ]
    found = project.query("SELECT run_id, key, value FROM scalars").to_pylist()
    assert sorted(tuple(row.values()) for row in found) == sorted(expected)
