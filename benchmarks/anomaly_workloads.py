"""What test_anomalies.py times: finding the one gradient norm that spikes, among thousands."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from projects import PROJECT, add_rows
from workloads import FOLDER

RUN, CULPRIT = "run-0", "grad/77/norm"


def build(keys, steps):
    step = np.arange(steps)
    schedule = np.minimum(1, (step + 1) / (steps / 10)) * (1.1 + np.cos(np.pi * step / steps))
    values = schedule[:, None] * np.random.default_rng(0).lognormal(0, 0.1, (steps, keys))
    values[steps // 2, 77] *= 20
    names = [f"grad/{layer}/norm" for layer in range(keys)]
    add_rows(FOLDER, [dict(zip(names, row, strict=True)) for row in values.tolist()], steps)


def stepwell_command(warm):
    """The whole command, with Python's start-up."""
    command = [Path(sys.executable).with_name("stepwell"), "anomalies", "-p", PROJECT, "-r", RUN]
    if warm:
        stepwell_call()
    else:
        shutil.rmtree(FOLDER / "cache", ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run([*command, "-m", "grad/*", "--json"], capture_output=True, check=True)
    assert [each["key"] for each in json.loads(done.stdout)["anomalies"]] == [CULPRIT]
    return time.perf_counter() - start


def stepwell_call():
    import stepwell

    project = stepwell.Project(PROJECT, FOLDER)
    project.anomalies(RUN, CULPRIT)  # imports
    start = time.perf_counter()
    assert [each.key for each in project.anomalies(RUN, "grad/*")] == [CULPRIT]
    return time.perf_counter() - start


def trackio_rows(steps):
    """Trackio has no such search. This only fetches the rows that one would need."""
    from trackio.sqlite_storage import SQLiteStorage

    SQLiteStorage.init_db(PROJECT)
    start = time.perf_counter()
    assert len(SQLiteStorage.get_logs(PROJECT, RUN)) == steps
    return time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
