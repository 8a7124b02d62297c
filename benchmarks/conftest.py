"""Runs Stepwell and a peer side by side, and prints their ratios against the targets.

A missed target is reported, not failed: timings on a shared machine are too noisy to gate on.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

HERE = Path(__file__).parent
# Has both Trackio and Stepwell, and no framework, so that the two run on equal terms.
PEER_PYTHON = HERE.parent / ".venv-peer" / "bin" / "python"
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}
LINES = pytest.StashKey[list]()


class Line(NamedTuple):
    measure: str
    stepwell: str
    peer: str
    ratio: str
    target: str
    verdict: str


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="small inputs, one round")
    parser.addoption("--rounds", type=int, help="of each comparison; most have three")


@pytest.fixture
def short(request):
    return request.config.getoption("--short")


@contextmanager
def scratch_environment():
    """Variables that point both trackers at an empty folder, with the network left alone."""
    folder = tempfile.mkdtemp(prefix="stepwell-benchmark-")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("STEPWELL_", "TRACKIO_"))}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # pip has compiled the peers, but not a checkout
    try:
        yield {
            **kept,
            **OFFLINE,
            "TRACKIO_DIR": folder,
            "WANDB_DIR": folder,
            "HF_HOME": f"{folder}/hf",
        }
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def scratch():
    return scratch_environment


def run_workload(environment, name, *arguments, python=PEER_PYTHON, script="workloads.py"):
    """Runs a function of workloads.py in a new process, and returns what it measured."""
    command = [python, HERE / script, name, json.dumps(arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def workload():
    return run_workload


@pytest.fixture
def report(request):
    """Adds a line to the table."""
    return lambda *cells: request.config.stash.setdefault(LINES, []).append(Line(*cells))


@pytest.fixture
def compare(benchmark, report, short, request):
    """Calls `ours` and `peer` in turn and reports the medians of what they return.

    Each returns a cost, such as seconds; with `rate=True`, more is better instead.
    """

    def measure(label, ours, peer, *, unit, must=None, aim=None, rate=False, rounds=3):
        pairs = []

        def one_round():
            pairs.append((ours(), peer()))

        benchmark.pedantic(
            one_round, rounds=request.config.getoption("--rounds") or (1 if short else rounds)
        )
        mine, theirs = map(statistics.median, zip(*pairs, strict=True))
        ratio = mine / theirs if rate else theirs / mine
        benchmark.extra_info.update(stepwell=mine, peer=theirs, unit=unit, ratio=ratio)
        target = " ".join(filter(None, [must and f"{must}x", aim and f"(aim {aim}x)"]))
        verdict = "" if short or not must else "met" if ratio >= must else "MISSED"
        figures = (f"{value:,.{0 if value > 100 else 2}f} {unit}" for value in (mine, theirs))
        report(label, *figures, f"{ratio:.1f}x", target, verdict)

    return measure


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    lines = [Line(*map(str.capitalize, Line._fields)), *config.stash.get(LINES, [])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    terminalreporter.section("Stepwell beside its peers")
    for line in lines:
        terminalreporter.line("  ".join(map(str.ljust, line, widths)).rstrip())
    if config.getoption("--short"):
        terminalreporter.line("These inputs are too small to judge against the targets.")
