"""The dashboard of a large lake in Chromium, and what archiving saves.

BENCHMARK_LAKE names a lake that `lake_workloads.py build` has made, to spare building another.
"""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import stepwell
from benchmarks.test_dashboard import browser, opened  # noqa: F401
from stepwell.api.archiving import archive
from stepwell_integrations.lake import catalog
from stepwell_integrations.lake.store import Store

PROJECT, CHARTS, RUNS = "project-0", 6, 10
SERVE = """
import json, sys, time, stepwell
server = stepwell.show(lake=sys.argv[1], port=0, open_browser=False, block_thread=False)
print(server.url, flush=True)
for _ in sys.stdin:
    print(json.dumps({**server.settings.lake.store.counts, "cpu": time.process_time()}), flush=True)
"""


@contextmanager
def served(place, environment):
    """Gives the address, and a function that tells what the server has cost so far."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVE, place], env=environment, **pipes) as server:

        def cost():
            print(file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        try:
            yield server.stdout.readline().strip(), cost
        finally:
            server.kill()


def first_draw(browser, place, view, environment):  # noqa: F811
    """Open the page as soon as a server with an empty cache listens."""
    with served(place, environment) as (base, cost):
        before = cost()["cpu"]
        with opened(browser, base, view, RUNS, CHARTS) as (_, milliseconds):
            spent = cost()
    requests = sum(spent.get(kind, 0) for kind in ("list", "get", "head"))
    return milliseconds, spent["cpu"] - before, spent["bytes_read"], requests


def test_first_draw_of_ten_runs(browser, scratch, workload, report, short):  # noqa: F811
    with scratch() as building:
        if not (place := os.environ.get("BENCHMARK_LAKE")):
            place, runs = f"{building['TRACKIO_DIR']}/lake", 120 if short else 10_000
            options = {"python": sys.executable, "script": "lake_workloads.py"}
            workload(building, "build", place, runs, **options)
        store, rounds = Store(place), []
        size = sum(entry.size for entry in store.list(""))
        since = catalog.runs(store, PROJECT)[-RUNS].run.created_at
        view = f"#/charts?{urlencode({'project': PROJECT, 'runs': since})}"
        for _ in range(1 if short else 3):
            with scratch() as environment:
                rounds.append(first_draw(browser, place, view, environment))
    milliseconds, cpu, fetched, requests = map(median, zip(*rounds, strict=True))
    label, share = f"Lake of {size / 1e6:,.0f} MB: first draw of ten runs", fetched / size
    time_verdict, size_verdict = (
        "" if short else "met" if is_met else "MISSED"
        for is_met in (milliseconds < 3000, share < 0.01)
    )
    report(label, f"{milliseconds:,.0f} ms ({cpu:.2f} s of CPU)", "", "", "3,000 ms", time_verdict)
    figure = f"{share:.2%} ({fetched / 1e6:.1f} MB in {requests} calls)"
    report(f"{label}, fetched", figure, "", "", "1%", size_verdict)


def test_archiving(scratch, report, short):
    steps, keys, draw = 2000 if short else 50_000, 10, random.Random(0).random
    with scratch() as environment:
        folder, lake = (Path(environment["TRACKIO_DIR"], name) for name in ("data", "lake"))
        for _ in range(2):
            with stepwell.init("p", dir=folder, save_code=False, capture_console=False) as run:
                for _ in range(steps):
                    run.log({f"train/metric_{key}": draw() for key in range(keys)})
        values, before, start = 2 * steps * keys, (folder / "p.db").stat().st_size, time.time()
        assert len(archive(stepwell.Project("p", folder), str(lake)).runs) == 2
        middle, freed = time.time(), before - (folder / "p.db").stat().st_size
        assert stepwell.import_runs(lake, "p", dir=folder).added["metrics"] == 2 * steps
        end, sent = time.time(), sum(entry.size for entry in Store(str(lake)).list(""))
    verdict = "" if short else "met" if sent / values <= 12 else "MISSED"
    sizes = f"{sent / values:.1f} bytes", f"{freed / values:.0f} bytes in SQLite"
    report("Archived: a random double", *sizes, f"{freed / sent:.1f}x", "12 bytes", verdict)
    for label, seconds in (("Archiving", middle - start), ("Importing a lake", end - middle)):
        report(label, f"{values / seconds:,.0f} values/s", "", "", "", "")
