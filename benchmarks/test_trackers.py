"""Writing, beside the best of five peers. A short pass has only Trackio, and one shape of row."""

import statistics

import pytest

from benchmarks.conftest import HERE, PEER_PYTHON

PEERS = {
    "trackio": "Trackio",
    "wandb": "W&B",
    "tensorboard": "TensorBoard",
    "mlflow": "MLflow",
    "aim": "Aim",
}


@pytest.fixture
def race(compare, report, workload, scratch, short):
    """Tries every peer once, and compares Stepwell with the best."""
    python = PEER_PYTHON if short else HERE.parent / ".venv-trackers" / "bin" / "python"

    def run(label, name, *arguments, unit, rate=True, without=()):
        def measure(tracker):
            with scratch() as environment:
                where = {"python": python, "script": "trackers.py"}
                return workload(environment, name, tracker, *arguments, **where)

        peers = ["trackio"] if short else [peer for peer in PEERS if peer not in without]
        results = {peer: measure(peer) for peer in peers}
        best = (max if rate else min)(results, key=results.get)
        ours = statistics.median(measure("stepwell") for _ in range(1 if short else 3))
        label = f"{label}, beside {PEERS[best]}"
        compare(label, lambda: ours, lambda: results[best], unit=unit, rate=rate, must=2, rounds=1)
        figures = ", ".join(f"{PEERS[peer]} {value:,.4g}" for peer, value in results.items())
        report(f"  {figures}", *[""] * 5)

    return run


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ("10 floats", 100_000),
        ("1 key", 100_000),
        ("5,000 keys", 300),
        ("a key per call", 100_000),
        ("numpy float32", 50_000),
        ("torch tensors", 30_000),
        ("nested dicts", 50_000),
        ("strings", 50_000),
    ],
)
def test_rows(race, short, shape, count):
    if short and shape != "nested dicts":
        pytest.skip("not part of the short pass")
    without = ["mlflow"] if shape == "strings" else []  # its metrics are numbers only
    count //= 50 if short else 1
    race(f"Writing {shape}", "rows_per_second", shape, count, unit="calls/s", without=without)


def test_short_runs(race, short):
    count = 5 if short else 2000
    race(f"{count:,} runs of 10 rows", "runs_per_second", count, unit="runs/s")


def test_busy_loop(race, short):
    label = "Time that a 1 ms step of a busy Python loop loses"
    race(label, "busy_loop_delay", 100 if short else 3000, unit="µs", rate=False)
