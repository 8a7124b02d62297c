"""Both trackers read the same file, which has the indexes of both."""

import subprocess
import time
from functools import cache, partial

import pytest

from benchmarks.conftest import PEER_PYTHON, run_workload, scratch_environment

measure = partial(run_workload, script="reading_workloads.py")


def shared_project(*shape):
    with scratch_environment() as environment:
        measure(environment, "build", *shape)
        measure(environment, "index_for_trackio")
        yield environment


@pytest.fixture(scope="module")
def count(request):
    return 10_000 if request.config.getoption("--short") else 1_000_000


@pytest.fixture(scope="module")
def long_run(count):
    yield from shared_project(count)


@pytest.fixture(scope="module")
def sweep(count):
    yield from shared_project(1000, count // 500)


@pytest.fixture(scope="module")
def charts(long_run):
    return cache(lambda tracker: measure(long_run, f"{tracker}_charts"))


@pytest.mark.parametrize(
    ("case", "label", "must"),
    [
        ("first", "Chart data, first time", 1.5),
        ("warm", "Chart data, afterwards", 100),
        ("again", "The same chart again, beside Trackio's remembered rows", None),
        ("grown", "Chart data, after 1,000 new rows", 50),
        ("whole", "One whole metric, warm", 100),
    ],
)
def test_one_metric(compare, charts, count, case, label, must):
    ours, peer = lambda: charts("stepwell")[case], lambda: charts("trackio")[case]
    compare(f"{label}, {count:,} rows", ours, peer, unit="ms", must=must, rounds=1)


def test_export_again(compare, long_run, count):
    compare(
        f"Export again after 1% more rows, {count:,} rows",
        lambda: measure(long_run, "export_again", count // 100),
        lambda: run_workload(long_run, "export", "trackio")["seconds"],
        unit="s",
        must=25,
        rounds=1,
    )


QUERY = ["query", "project", "--sql", "SELECT run_name, created_at FROM configs LIMIT 10"]


@pytest.mark.parametrize(
    ("label", "ours", "peer", "must"),
    [
        ("`top` beside `list runs`", ["top", "--metric", "train/m0"], ["list", "runs"], 2),
        ("`list runs`", ["list", "runs"], None, 3),
        ("`get run`", ["get", "run", "--run", "run-7"], None, 3),
        ("A small `query`", QUERY, None, 3),
    ],
)
def test_commands(compare, sweep, count, label, ours, peer, must):
    def milliseconds(program, arguments):
        start = time.perf_counter()
        command = [PEER_PYTHON.with_name(program), *arguments, "--project", "bench"]
        done = subprocess.run(command, env=sweep, capture_output=True, check=True)
        assert b"run-" in done.stdout
        return (time.perf_counter() - start) * 1000

    milliseconds("stepwell", ours)  # warms the cache
    compare(
        f"{label}, {count // 500:,} runs of 1,000 rows",
        partial(milliseconds, "stepwell", ours),
        partial(milliseconds, "trackio", peer or ours),
        unit="ms",
        must=must,
    )


@pytest.mark.parametrize(
    ("label", "scale", "width", "keys"),
    [("3 floats", 10, 3, None), ("10 of 5,000 keys", 0.2, 10, 5000)],
)
def test_large_and_sparse(report, scratch, count, label, scale, width, keys):
    rows = int(count * scale)
    with scratch() as environment:
        measure(environment, "build", rows, 1, width, keys)
        found = {"Chart data": measure(environment, "stepwell_charts", width)}
        if keys:
            found["Every key"] = measure(environment, "every_key")
    for activity, figures in found.items():
        for case, value in figures.items():
            figure = f"{value:,.0f} {'MB' if case == 'memory' else 'ms'}"
            report(f"{activity} ({case}), {rows:,} rows of {label}", figure, "", "", "", "")
