"""Features that no peer has, timed at a usual size and at ten times it."""

import sys

from benchmarks.conftest import HERE

MOST_GROWTH = 15  # of the time, for ten times the input
UNNOTICED_SECONDS = 0.3


def test_features(benchmark, report, scratch, workload, short):
    with scratch() as environment:
        options = {"python": sys.executable, "script": "feature_workloads.py"}
        found = benchmark.pedantic(
            workload, (environment | {"PYTHONPATH": str(HERE.parent)}, "measure", short), options
        )
    for label, (usual, *larger) in found:
        cells = [""] * 4
        for seconds in larger:
            is_met = seconds < max(MOST_GROWTH * usual, UNNOTICED_SECONDS)
            growth, verdict = f"{seconds / usual:.1f}x as long", "met" if is_met else "MISSED"
            cells = [f"{seconds:.3f} s at ten times", growth, f"under {MOST_GROWTH}x", verdict]
        report(label, f"{usual:.3f} s of CPU", *cells)
