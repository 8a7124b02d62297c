"""Both dashboards show the same file in Chromium, each with its default settings."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import pytest

import stepwell
from benchmarks.conftest import HERE, PEER_PYTHON, run_workload, scratch_environment
from benchmarks.projects import PROJECT, add_rows, sample_rows, wide_rows
from tests.dashboard.browsers import chromium
from tests.dashboard.hosting import static_host

CHARTS = 6
SERVE = {
    "stepwell": "import stepwell; stepwell.show(port={port}, open_browser=False)",
    "trackio": "import trackio; trackio.show("
    "host='127.0.0.1', server_port={port}, share=False, open_browser=False)",
}
VIEW = {"stepwell": f"#/charts?project={PROJECT}", "trackio": f"?project={PROJECT}"}
HIDE = """async ([charts, curves]) => {
    const labels = [...document.querySelectorAll("label")];
    const label = labels.find((each) => each.textContent.trim() === "run-1");
    const [start, end] = [performance.now(), drawn(charts, curves)];
    label.querySelector("input").click();
    return (await end) - start;
}"""
TRANSFERRED = (
    """performance.getEntries().reduce((sum, each) => sum + (each.transferSize ?? 0), 0)"""
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@contextmanager
def served(tracker, environment, python=PEER_PYTHON):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [python, "-c", SERVE[tracker].format(port=port)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while not _listens(port):
                assert process.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def opened(browser, base, view, curves, charts=CHARTS):
    """A new page, and the milliseconds from its navigation to its drawn charts."""
    with browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
        script = (HERE / "drawing.js").read_text()
        context.add_init_script(f"{script}\nwindow.first = drawn({charts}, {curves});")
        page = context.new_page()
        page.goto(base + view, wait_until="commit")
        yield page, page.evaluate("first")


def idle_kilobytes(page, seconds):
    """Per second, in both directions and with headers."""
    finished = []
    page.on("requestfinished", lambda request: finished.append(request))
    start = time.monotonic()
    page.wait_for_timeout(seconds * 1000)
    requests, elapsed = finished[:], time.monotonic() - start
    assert requests
    return sum(sum(request.sizes().values()) for request in requests) / 1000 / elapsed


def add_runs(folder, short):
    """Returns how many, and their description."""
    runs, steps, longest = (4, 100, 2000) if short else (30, 1000, 200_000)
    add_rows(folder, sample_rows(CHARTS), steps, runs)
    add_rows(folder, sample_rows(CHARTS), longest - steps)
    return runs, f"{runs} runs, one of {longest:,} steps"


@pytest.fixture(scope="module")
def measured(browser, request):
    """By tracker and case. The first visit, which fills the caches, is a case of its own."""
    short = request.config.getoption("--short")
    found = {}
    with scratch_environment() as environment:
        runs, found["size"] = add_runs(Path(environment["TRACKIO_DIR"]), short)
        run_workload(environment, "index_for_trackio", script="reading_workloads.py")
        for tracker, view in VIEW.items():
            rounds = []
            with served(tracker, environment) as base:
                for _ in range(1 if short else 4):
                    with opened(browser, base, view, runs) as (page, first):
                        idle = idle_kilobytes(page, 2.2 if short else 10)
                        rounds.append((first, page.evaluate(HIDE, [CHARTS, runs - 1]), idle))
            medians = map(median, zip(*rounds[1:] or rounds, strict=True))
            found[tracker] = dict(zip(("draw", "hide", "idle"), medians, strict=True))
            found[tracker]["cold"] = rounds[0][0]
    return found


@pytest.mark.parametrize(
    ("case", "label", "must"),
    [("cold", "first draw ever", None), ("draw", "first draw", 8), ("hide", "hiding a run", 20)],
)
def test_beside_trackio(compare, measured, case, label, must):
    ours, peer = lambda: measured["stepwell"][case], lambda: measured["trackio"][case]
    compare(f"Dashboard: {label}, {measured['size']}", ours, peer, unit="ms", must=must, rounds=1)


def test_idle_traffic(report, measured):
    ours, peer = (measured[tracker]["idle"] for tracker in VIEW)
    figures = f"{ours:,.2f} kB/s", f"{peer:,.2f} kB/s", f"{peer / ours:.1f}x"
    report("Dashboard: traffic when idle", *figures, "1 kB/s", "met" if ours < 1 else "MISSED")


@pytest.mark.parametrize(
    ("runs", "steps", "metrics"), [(2000, 1000, 6), (10, 1000, 1000), (10, 1_000_000, 6)]
)
def test_large(browser, report, short, runs, steps, metrics):
    if short:
        pytest.skip("large by nature")
    curves = min(runs, 50)  # shown at first
    with scratch_environment() as environment:
        add_rows(Path(environment["TRACKIO_DIR"]), sample_rows(metrics), steps, runs)
        with served("stepwell", environment, sys.executable) as base:
            times = []
            for _ in range(4):
                with opened(browser, base, VIEW["stepwell"], curves) as (_, first):
                    times.append(first)
    size = f"{runs:,} runs of {steps:,} rows of {metrics:,} metrics"
    warm = median(times[1:])
    verdict = "met" if warm <= 2000 else "MISSED"
    report(f"Dashboard: first draw ever, {size}", f"{times[0]:,.0f} ms", "", "", "", "")
    report(f"Dashboard: first draw, {size}", f"{warm:,.0f} ms", "", "", "2,000 ms", verdict)


@pytest.mark.parametrize(("runs", "steps", "metrics"), [(20_000, 10, 6), (2, 50, 20_000)])
def test_many_runs_or_keys(browser, report, short, runs, steps, metrics):
    if short:
        pytest.skip("large by nature")
    rows = sample_rows(metrics) if metrics == CHARTS else wide_rows(metrics)
    with scratch_environment() as environment:
        add_rows(Path(environment["TRACKIO_DIR"]), rows, steps, runs)
        with served("stepwell", environment, sys.executable) as base:
            rounds = []
            for _ in range(4):
                with opened(browser, base, VIEW["stepwell"], min(runs, 50), 4) as (page, first):
                    rounds.append((first, page.evaluate(TRANSFERRED) / 1e6))
    label = f"{runs:,} runs of {metrics:,} metrics"
    warm, megabytes = map(median, zip(*rounds[1:], strict=True))
    verdicts = ["met" if is_met else "MISSED" for is_met in (warm <= 2000, megabytes <= 3)]
    report(f"Dashboard: first draw, {label}", f"{warm:,.0f} ms", "", "", "2,000 ms", verdicts[0])
    report(f"Dashboard: sent for it, {label}", f"{megabytes:.2f} MB", "", "", "3 MB", verdicts[1])


def test_exported(browser, report, short, tmp_path):
    runs, size = add_runs(tmp_path, short)
    project = stepwell.Project(PROJECT, tmp_path)
    project.export(tmp_path / "site", "static")
    project.export(tmp_path / "page.html")
    with static_host(tmp_path / "site") as host:
        for name, base in {"static": host, "html": (tmp_path / "page.html").as_uri()}.items():
            with opened(browser, base, "", runs) as (_, first):
                label = f"Dashboard: first draw from `--format {name}`, {size}"
                report(label, f"{first:,.0f} ms", "", "", "", "")
