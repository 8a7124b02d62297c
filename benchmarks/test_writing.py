import subprocess
import time
from functools import partial

import pytest

from benchmarks.conftest import PEER_PYTHON


@pytest.fixture
def fresh(workload, scratch):
    def run(*arguments):
        with scratch() as environment:
            return workload(environment, *arguments)

    return run


def both(measure):
    return partial(measure, "stepwell"), partial(measure, "trackio")


@pytest.mark.parametrize(
    ("kind", "width", "count", "must"),
    [("10 floats", 10, 300_000, 15), ("mixed", 12, 300_000, 12), ("200 floats", 200, 20_000, 8)],
)
def test_rows_committed(compare, fresh, short, kind, width, count, must):
    count //= 20 if short else 1
    rate = both(lambda tracker: fresh("write", tracker, count, width, kind == "mixed")["rate"])
    compare(f"Rows committed, {count:,} rows, {kind}", *rate, unit="rows/s", rate=True, must=must)


def test_ceiling(compare, fresh, short):
    count = 15_000 if short else 300_000
    compare(
        "SQLite alone, copying rows of 10 floats, beside Trackio",
        lambda: fresh("sqlite_alone", count),
        lambda: fresh("write", "trackio", count, 10)["rate"],
        unit="rows/s",
        rate=True,
    )


def test_log_latency(compare, fresh, short):
    median = both(lambda tracker: fresh("log_latency", tracker, 5000 if short else 50_000, 10))
    compare("log() median, 10 floats", *median, unit="µs", must=7, aim=10)


@pytest.mark.parametrize("where", ["outside git", "in this repository"])
def test_whole_small_run(compare, scratch, where):
    def seconds(tracker):
        script = f"import {tracker} as t; t.init(project='p'); t.log({{'loss': 1.0}}); t.finish()"
        with scratch() as environment:
            start = time.perf_counter()
            command = [PEER_PYTHON, "-c", script]
            cwd = environment["TRACKIO_DIR"] if where == "outside git" else None
            subprocess.run(command, env=environment, cwd=cwd, check=True, capture_output=True)
            return (time.perf_counter() - start) * 1000

    label = f"New process {where}: import, init, log, finish"
    compare(label, *both(seconds), unit="ms", must=3, aim=5, rounds=11)


def test_sixteen_writers(compare, fresh, short):
    count = 1000 if short else 20_000

    def rate(tracker):
        result = fresh("write_together", tracker, 16, count)
        assert tracker != "stepwell" or result["stored"] == 16 * count
        return result["rate"]

    label = f"16 writers into one project, {count:,} rows each"
    compare(label, *both(rate), unit="rows/s", rate=True, must=4)
