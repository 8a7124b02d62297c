"""Rows of very many keys, and very many runs. Each figure comes from a new process."""

import shutil
import sys
from functools import cache, partial
from pathlib import Path

import pytest

from benchmarks.conftest import run_workload, scratch_environment

measure = partial(run_workload, script="scale_workloads.py")

MEMORY_LIMIT = 300


@pytest.fixture(scope="module")
def shape(request):
    """Steps and keys."""
    return (30, 1000) if request.config.getoption("--short") else (500, 20_000)


def wide_project(*arguments):
    with scratch_environment() as environment:
        measure(environment, "build_wide", *arguments)
        run_workload(environment, "index_for_trackio", script="reading_workloads.py")
        yield environment


@pytest.fixture(scope="module")
def wide(shape):
    yield from wide_project(*shape)


@pytest.fixture(scope="module")
def tensorboard(wide, shape):
    return cache(lambda: measure(wide, "tensorboard", *shape, python=sys.executable))


@pytest.fixture
def limit(report, short):
    """Reports a figure that has a limit of its own."""

    def add(label, value, most, unit):
        verdict = "" if short else "met" if value <= most else "MISSED"
        report(label, f"{value:,.1f} {unit}", "", "", f"{most} {unit}", verdict)

    return add


def described(shape):
    return f"{shape[1]:,} keys, {shape[0]:,} steps"


@pytest.mark.parametrize("irregular", [False, True])
def test_first_curve(compare, shape, irregular):
    kind = ", with integers, NaNs and evaluations" if irregular else ""
    for environment in wide_project(*shape, irregular):
        compare(
            f"First curve, {described(shape)}{kind}",
            lambda e=environment: measure(e, "curve", True)["ms"],
            partial(measure, environment, "trackio_curve"),
            unit="ms",
            must=3,
            aim=6,
        )


@pytest.mark.parametrize(
    ("case", "label"), [("later", "A later curve"), ("ms", "The same in a new process")]
)
@pytest.mark.parametrize("peer", ["Trackio", "TensorBoard"])
def test_later_curve(compare, wide, shape, tensorboard, peer, case, label):
    measure(wide, "curve", False)
    theirs = {"Trackio": partial(measure, wide, "trackio_curve")}
    compare(
        f"{label}, {described(shape)}, beside {peer}",
        lambda: measure(wide, "curve", False)[case],
        theirs.get(peer, lambda: tensorboard()["later"]),
        unit="ms",
        must=200 if peer == "Trackio" else 5,
    )


@pytest.mark.parametrize("view", ["top", "dashboard"])
def test_first_view(compare, limit, shape, tensorboard, view):
    found = {}
    for environment in wide_project(*shape):
        found = measure(environment, view, *shape[1:] * (view == "dashboard"))
    label = f"First `{view}`, {described(shape)}, beside TensorBoard's load"
    compare(label, lambda: found["ms"], lambda: tensorboard()["load"], unit="ms", must=5, rounds=1)
    if view == "top":
        limit("Cache, for each value", found["cache"] / shape[0] / shape[1], 12, "bytes")
    else:
        limit("A live dashboard's poll after one new row, mean CPU time", found["poll"], 50, "ms")


@pytest.mark.parametrize("scale", [1, 10])
def test_peak_memory(limit, shape, scale):
    steps, keys = shape[0] * scale, shape[1]
    for environment in wide_project(steps, keys):
        for name, *arguments in (("curve", True), ("top",), ("dashboard", keys)):
            label = f"Peak memory, first `{name}`, {described((steps, keys))}"
            limit(label, measure(environment, name, *arguments)["memory"], MEMORY_LIMIT, "MB")


def test_export(compare, limit, wide, shape):
    peaks = []

    def ours():
        shutil.rmtree(Path(wide["TRACKIO_DIR"], "cache"), ignore_errors=True)
        peaks.append((found := run_workload(wide, "export", "stepwell"))["memory"])
        return found["seconds"]

    def theirs():
        return run_workload(wide, "export", "trackio")["seconds"]

    compare(f"First Parquet export, {described(shape)}", ours, theirs, unit="s", must=2, rounds=1)
    limit("Its peak memory", max(peaks), 1000, "MB")


@pytest.mark.parametrize("runs", [5000, 20_000])
def test_many_runs(limit, scratch, short, runs):
    count = runs // 100 if short else runs
    with scratch() as environment:
        measure(environment, "build_resumed", count)
        for label, cold in (("First", True), ("A later", False)):
            seconds = measure(environment, "top", cold)["ms"] / 1000
            limit(f"{label} `top`, {count:,} runs of two attempts", seconds, 3 * runs / 20_000, "s")
