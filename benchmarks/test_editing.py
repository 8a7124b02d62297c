"""Edits through HTTP, and the Runs page that makes them, in a project of 20,000 runs."""

import json
import sys
import time
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

import pytest

from benchmarks.conftest import scratch_environment
from benchmarks.projects import PROJECT, add_rows, sample_rows
from benchmarks.test_dashboard import CHARTS, served
from tests.dashboard.browsers import chromium

# The first metric's cell. Results come after the rows.
DRAWN = """() => document.querySelector("td:nth-child(3) [title]") && performance.now()"""


@pytest.fixture(scope="module")
def base(request):
    if request.config.getoption("--short"):
        pytest.skip("large by nature")
    with scratch_environment() as environment:
        add_rows(Path(environment["TRACKIO_DIR"]), sample_rows(CHARTS), 10, 20_000)
        with served("stepwell", environment, sys.executable) as address:
            yield address


def ask(base, route, body):
    """Give the reply, and the seconds that it took."""
    url, headers = f"{base}data/{route}?project={PROJECT}", {"Content-Type": "application/json"}
    start = time.perf_counter()
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply), time.perf_counter() - start


def test_runs_page(base, report):
    times = []
    with chromium() as browser:
        for _ in range(4):
            with browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
                page = context.new_page()
                page.goto(f"{base}#/runs?project={PROJECT}", wait_until="commit")
                drawn = page.wait_for_function(DRAWN, timeout=40_000)
                times.append(drawn.json_value())
    label, warm = "Dashboard: first draw of Runs, 20,000 runs", median(times[1:])
    report(f"{label}, ever", f"{times[0]:,.0f} ms", "", "", "", "")
    report(label, f"{warm:,.0f} ms", "", "", "2,000 ms", "met" if warm <= 2000 else "MISSED")


@pytest.mark.parametrize("count", [1, 2000])
def test_edits(base, report, count):
    runs = [f"{index:032x}" for index in range(count)]
    edits = {"tags": {"runs": runs, "add": [f"of {count}"]}}
    edits |= {"delete": {"runs": runs}, "undelete": {"runs": runs}}
    if count == 1:
        edits["labels"] = {"run": runs[0], "keys": {"name": {"seen": "run-0", "value": "new"}}}
    changes, _ = ask(base, "catalog", {})
    for name, args in edits.items():
        _, saved = ask(base, "edit", {"name": name, "args": args})
        changes, polled = ask(base, "catalog", {"cursor": changes["cursor"]})
        assert sorted(changes["runs"]) == runs
        label = f"Dashboard: `{name}` of {count:,} of 20,000 runs, saved and then shown"
        report(label, f"{saved * 1000:,.0f} and {polled * 1000:,.0f} ms", "", "", "", "")
