"""A million logged completions, and 100,000 traces, beside Trackio's way of reading the same."""

from functools import cache, partial

import pytest

from benchmarks.conftest import run_workload, scratch_environment

SHAPES = {"small": (31_250, 16), "large": (10, 50_000)}  # steps of each of two runs, and rows


@pytest.fixture(scope="module", params=SHAPES)
def tables(request):
    steps, rows = SHAPES[request.param]
    if request.config.getoption("--short"):
        steps, rows = min(steps, 200), min(rows, 300)
    with scratch_environment() as environment:
        measure = partial(run_workload, environment, script="table_workloads.py")
        measure("build", steps, rows)
        yield f"{2 * steps:,} tables of {rows:,} rows", cache(measure)


def test_first_read(compare, tables):
    shape, measure = tables
    compare(
        f"{shape}: a sorted page, no cache",
        partial(measure, "stepwell_first"),
        lambda: measure("trackio_rows")["seconds"],
        unit="s",
    )


@pytest.mark.parametrize(
    ("case", "label", "must"),
    [
        ("newest", "the newest rows", 10),
        ("filter", "filtered and sorted", 10),
        ("search", "searched", 10),
        ("sort text", "sorted by text", 10),
        ("align", "aligned by prompt", 10),
        ("align by change", "aligned, filtered and sorted by change", 10),
        ("live", "the same search after a new step", 10),
        ("sql", "a mean in SQL", None),
        ("whole", "all as Arrow", None),
    ],
)
def test_warm(compare, tables, case, label, must):
    shape, measure = tables
    compare(
        f"{shape}: {label}",
        lambda: measure("stepwell_warm")[case],
        lambda: measure("trackio_rows")["seconds"],
        unit="s",
        must=must,
    )


def test_memory(compare, tables):
    shape, measure = tables
    ours, peer = (
        partial(lambda name: measure(name)["memory"], name)
        for name in ("stepwell_warm", "trackio_rows")
    )
    compare(f"{shape}: peak memory of those pages", ours, peer, unit="MB", must=4)


def test_traces(compare, scratch, short):
    count = 2000 if short else 100_000
    with scratch() as environment:
        measure = partial(run_workload, environment, script="table_workloads.py")
        measure("build_traces", count)
        compare(
            f"{count:,} traces, filtered and sorted by metadata",
            partial(measure, "stepwell_traces"),
            partial(measure, "trackio_traces"),
            unit="s",
            must=10,
        )
