"""What test_reading.py times. Both trackers, and pyarrow, are imported beforehand."""

import importlib
import json
import shutil
import statistics
import sys
import time

from projects import PROJECT, add_rows, sample_rows, sparse_rows
from workloads import FOLDER, peak_megabytes

RUN, KEY, POINTS = "run-0", "train/m0", 1000


def build(count, runs=1, width=10, keys=None):
    add_rows(FOLDER, sparse_rows(width, keys) if keys else sample_rows(width), count, runs)


def index_for_trackio():
    """Trackio looks a run up by its id, through indexes that it adds when it writes."""
    from trackio.sqlite_storage import SQLiteStorage

    SQLiteStorage.init_db(PROJECT)


def _milliseconds(call, rounds=1):
    def once():
        start = time.perf_counter()
        assert len(call())
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(rounds))


def _stepwell():
    for module in ("pyarrow.compute", "pyarrow.json", "pyarrow.parquet"):
        importlib.import_module(module)
    shutil.rmtree(FOLDER / "cache", ignore_errors=True)
    return importlib.import_module("stepwell").Project(PROJECT, FOLDER)


def stepwell_charts(width=10):
    project = _stepwell()
    wanted = [(project.run(RUN).id, KEY, 0, None)]

    def chart():
        """The dashboard's call. No answer of it is remembered."""
        return list(project.stretches(wanted, max_points=POINTS))

    def after_more_rows():
        add_rows(FOLDER, sample_rows(width), 1000)
        return _milliseconds(chart)

    return {
        "first": _milliseconds(chart),
        "again": _milliseconds(chart, 5),
        "warm": _milliseconds(chart, 5),
        "grown": statistics.median(after_more_rows() for _ in range(3)),
        "whole": _milliseconds(lambda: project.series(RUN, KEY), 5),
        "memory": peak_megabytes(),
    }


def trackio_charts():
    from trackio.sqlite_storage import SQLiteStorage

    def metric(points=None):
        return SQLiteStorage.get_metric_values(PROJECT, RUN, KEY, max_points=points)

    def dashboard():
        return SQLiteStorage.get_logs(PROJECT, RUN, max_points=3000, scalar_only=True)

    found = {
        "first": _milliseconds(lambda: metric(POINTS)),
        "warm": _milliseconds(lambda: metric(POINTS)),
        "whole": _milliseconds(metric),
    }
    dashboard()
    found["again"] = _milliseconds(dashboard, 3)  # the one call of Trackio's that is remembered
    add_rows(FOLDER, sample_rows(10), 1000)
    return {**found, "grown": _milliseconds(lambda: metric(POINTS))}


def export_again(more):
    project = _stepwell()
    project.export(FOLDER / "out")

    def after_more_rows():
        add_rows(FOLDER, sample_rows(10), more)
        return _milliseconds(lambda: project.export(FOLDER / "out")) / 1000

    return statistics.median(after_more_rows() for _ in range(3))


def every_key():
    project = _stepwell()
    times = {"first": _milliseconds(project.keys), "history": _milliseconds(project.history)}
    return {**times, "memory": peak_megabytes()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
