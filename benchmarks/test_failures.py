"""What output capture and code snapshots cost the training thread."""

from functools import partial

import pytest

from benchmarks.conftest import run_workload, scratch_environment


@pytest.fixture
def measure():
    with scratch_environment() as environment:
        yield partial(run_workload, environment, script="failure_workloads.py")


def test_printing(compare, measure, short):
    count = 2000 if short else 20_000
    compare(
        "Added to a printed line, beside Trackio",
        partial(measure, "printing", "stepwell", count),
        partial(measure, "printing", "trackio", count),
        unit="µs",
    )


def test_starting(compare, measure):
    compare(
        "First `init`, beside one that keeps no output or code",
        partial(measure, "starting", ""),
        partial(measure, "starting", "console,code,supervisor,trouble"),
        unit="ms",
        rounds=9,
    )
