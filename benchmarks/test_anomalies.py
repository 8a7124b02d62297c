"""Which of thousands of gradient norms broke first, beside the time Trackio takes to read them."""

from functools import partial

import pytest

from benchmarks.conftest import run_workload, scratch_environment


@pytest.fixture(scope="module")
def shape(request):
    return (200, 100) if request.config.getoption("--short") else (5000, 500)


@pytest.fixture(scope="module")
def measure(shape):
    with scratch_environment() as environment:
        measure = partial(run_workload, environment, script="anomaly_workloads.py")
        measure("build", *shape)
        yield measure


@pytest.mark.parametrize(
    ("label", "workload"),
    [
        ("`anomalies`, no cache", ("stepwell_command", False)),
        ("`anomalies`, warm", ("stepwell_command", True)),
        ("`project.anomalies`, warm", ("stepwell_call",)),
    ],
)
def test_anomalies(compare, measure, shape, label, workload):
    keys, steps = shape
    compare(
        f"{label}, {keys:,} keys of {steps} steps, beside Trackio's read alone",
        partial(measure, *workload),
        partial(measure, "trackio_rows", steps),
        unit="s",
    )
