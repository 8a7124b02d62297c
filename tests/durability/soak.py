"""Kills writers and replayers at random moments, and checks the project against a model.

scripts/soak --kills 1000
"""

import argparse
import json
import mmap
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from contextlib import closing

import stepwell
from stepwell.kernel.journal import live
from stepwell.kernel.tracking import writer

NAMES = ("a", "b", "c")


class Child:
    """A forked process, with a counter that its parent can still read after killing it."""

    def __init__(self, work, *arguments):
        self.acknowledged = memoryview(mmap.mmap(-1, 8)).cast("q")
        self.acknowledged[0] = -1
        self.pid = os.fork()
        if self.pid == 0:
            try:
                work(self.acknowledged, *arguments)
                os._exit(0)
            except BaseException:  # noqa: BLE001 - a child must never return into its parent's code
                traceback.print_exc()
                os._exit(1)

    def kill(self):
        """Whether the signal is what ended it."""
        os.kill(self.pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        assert status in (0, -signal.SIGKILL), f"a child failed with status {status}"
        return status != 0


def train(acknowledged, folder, name, life, seed):
    generator = random.Random(seed)
    writer.COMMIT_INTERVAL = generator.choice([0.002, 0.02, 0.25])
    live._SMALLEST_SEGMENT = live._LARGEST_SEGMENT = generator.choice([4000, 1 << 16])
    run = stepwell.init(
        "soak", name, resume="allow", dir=folder, auto_log_cpu=False, save_code=False
    )
    acknowledged[0] = 0
    for index in range(generator.choice([40, 10**9, 10**9, 10**9])):
        run.log({"life": life, "i": index, "pad": "x" * generator.randrange(200)})
        if index % 10 == 0:
            run.config[f"life{life}"] = index
            run.alert(f"{life}:{index}", level="info")
        acknowledged[0] = index + 1
        if index % 5 == 0:
            time.sleep(0.0005)
    run.finish()


def replay(acknowledged, folder):
    stepwell.Project("soak", folder)


def soak(folder, kills, seed):
    """Returns the kills made and the rows acknowledged. Raises if anything is lost or doubled."""
    generator = random.Random(seed)
    stepwell.init("soak", "a", dir=folder, save_code=False).finish()
    lives, killed = [], 0
    while killed < kills:
        writers = []
        for name in generator.sample(NAMES, generator.randint(1, len(NAMES))):
            writers.append(Child(train, folder, name, len(lives), generator.random()))
            lives.append((name, writers[-1]))
        if generator.random() < 0.8:  # otherwise some die inside init()
            deadline = time.monotonic() + 60
            while min(child.acknowledged[0] for child in writers) < 0:
                assert time.monotonic() < deadline, "a run did not start"
                time.sleep(0.001)
        for child in writers:
            time.sleep(generator.random() * 0.04)
            killed += child.kill()
            if generator.random() < 0.4:
                replayer = Child(replay, folder)
                time.sleep(generator.random() * 0.02)
                killed += replayer.kill()
    counts = [(name, max(child.acknowledged[0], 0)) for name, child in lives]
    check(folder, counts)
    return killed, sum(count for _, count in counts)


def check(folder, counts):
    runs = {run.name: run for run in stepwell.Project("soak", folder).runs()}
    assert len(runs) == len(stepwell.Project("soak", folder).runs()), "a resume started a new run"
    assert {run.status for run in runs.values()} <= {"crashed", "finished"}
    rows = [[] for _ in counts]
    with closing(sqlite3.connect(os.path.join(folder, "soak.db"))) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        steps = dict.fromkeys(NAMES, -1)
        for name, step, text in db.execute(
            "SELECT run_name, step, metrics FROM metrics ORDER BY id"
        ):
            row = json.loads(text)
            rows[row["life"]].append(row["i"])
            assert step == steps[name] + 1, f"run {name} goes from step {steps[name]} to {step}"
            steps[name] = step
        alerts = [title for (title,) in db.execute("SELECT title FROM alerts")]
    assert len(alerts) == len(alerts := set(alerts)), "an alert was doubled"
    for life, (name, count) in enumerate(counts):
        # The row that was being logged at the kill may or may not be there.
        assert rows[life] in (list(range(count)), list(range(count + 1))), f"life {life} differs"
        marks = range(0, count, 10)
        assert {f"{life}:{index}" for index in marks} <= alerts, f"life {life} lost an alert"
        assert not count or runs[name].config[f"life{life}"] >= marks[-1], "a config went back"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dir", help="where to make the project; by default a temporary folder")
    options = parser.parse_args()
    os.environ["STEPWELL_DISABLE_PLUGINS"] = "terminal provenance"
    sys.modules["stepwell.kernel.tracking.starting"].notify = lambda message: None
    with tempfile.TemporaryDirectory(dir=options.dir) as scratch:
        killed, acknowledged = soak(scratch, options.kills, options.seed)
    print(f"{killed:,} kills, {acknowledged:,} rows acknowledged, none lost, none doubled")
