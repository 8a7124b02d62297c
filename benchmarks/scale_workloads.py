"""What test_scale.py times: rows of very many keys, and very many runs."""

import importlib
import json
import shutil
import statistics
import sys
import time

from projects import PROJECT, add_rows, sample_rows, wide_rows
from workloads import FOLDER, peak_megabytes

RUN, KEY = "run-0", "train/m0"


def build_wide(steps, width, irregular=False):
    add_rows(FOLDER, wide_rows(width, irregular), steps)


def build_resumed(runs):
    """The second attempt of each run goes over two of the first one's steps again."""
    add_rows(FOLDER, sample_rows(5), 10, runs)
    add_rows(FOLDER, sample_rows(5), 10, runs, resume_at=8)


def _timed(call, clock=time.perf_counter):
    start = clock()
    assert len(call())
    return (clock() - start) * 1000


def _project(cold):
    for module in ("pyarrow.compute", "pyarrow.json", "stepwell.reading.summarising"):
        importlib.import_module(module)
    if cold:
        shutil.rmtree(FOLDER / "cache", ignore_errors=True)
    return importlib.import_module("stepwell").Project(PROJECT, FOLDER)


def curve(cold):
    project = _project(cold)
    return {"ms": _timed(lambda: project.series(RUN, KEY)), "memory": peak_megabytes()}


def top(cold=True):
    project = _project(cold)
    milliseconds = _timed(lambda: project.top(KEY, goal="min"))
    size = sum(path.stat().st_size for path in (FOLDER / "cache").rglob("*"))
    return {"ms": milliseconds, "memory": peak_megabytes(), "cache": size}


def dashboard(width):
    """The calls behind a page's first draw, and then behind its poll after each new row."""
    from stepwell_integrations.dashboard import documents, frames
    from stepwell_integrations.dashboard.feed import Feed

    project, feed, rows, cursor = _project(cold=True), Feed(), wide_rows(width)[:1], ""
    run_id = project.run(RUN).id

    def draw(start):
        nonlocal cursor
        changes = feed.since(project, cursor)
        cursor, wanted = changes["cursor"], [(run_id, k, start, None) for k in list(rows[0])[:6]]
        return documents.encode(changes) + frames.frame(project.stretches(wanted, max_points=1000))

    def poll():
        add_rows(FOLDER, rows, 1)
        return _timed(lambda: draw(-2), time.process_time)

    first, memory = _timed(lambda: draw(0)), peak_megabytes()
    polls = [poll() for _ in range(32)]
    return {"ms": first, "memory": memory, "poll": statistics.mean(polls), "worst": max(polls)}


def trackio_curve():
    from trackio.sqlite_storage import SQLiteStorage

    return _timed(lambda: SQLiteStorage.get_metric_values(PROJECT, RUN, KEY))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
