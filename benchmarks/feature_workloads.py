"""What test_features.py times: each feature, through each interface, on a shape that strains it.

A shape is a function that builds a project of some size, and returns the questions to time.
"""

import asyncio
import io
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing, nullcontext, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from pydoc_data.topics import topics
from urllib.parse import urlencode

import httpx
import numpy as np
from projects import PROJECT, add_rows, sample_rows, wide_rows

import stepwell
from stepwell.cli.root import root
from stepwell_integrations.agents.server import server_for
from stepwell_integrations.server.app import Settings
from stepwell_integrations.server.serving import Server

RUN, METRIC = f"{0:032x}", "train/m0"
TEXT = " ".join(topics.values())


class Elsewhere(float):
    """Seconds of CPU time that another process spent."""


class Interfaces:
    """All of them run in this process, so that its CPU time has no start-up in it."""

    def __init__(self, folder, web, browser):
        self.folder = folder
        self._browser = browser
        self._web = web
        self._agent = server_for(folder)

    @cached_property
    def project(self):
        return stepwell.Project(PROJECT, self.folder)

    def init(self, name, **options):
        return stepwell.init(PROJECT, name, dir=self.folder, **{"save_code": False} | options)

    def cli(self, line):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            words = [*line.split(), "-p", PROJECT, "--dir", str(self.folder)]
            assert not root.main(words, standalone_mode=False)

    def http(self, route, **body):
        reply = self._web.request("POST" if body else "GET", f"data/{route}", json=body or None)
        assert reply.is_success, reply.text
        return reply

    def ask(self, name, **args):
        return self.http("ask", name=name, args=args)

    def page(self, name, shown, **settings):
        """Open a page until it shows something and asks no more. Returns the page's CPU time."""
        with self._browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
            page, query = context.new_page(), urlencode({"project": PROJECT, **settings})
            tools = context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(f"{self._web.base_url}#/{name}?{query}")
            page.wait_for_selector(shown, timeout=60_000)
            page.wait_for_load_state("networkidle", timeout=60_000)
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return Elsewhere(next(m["value"] for m in metrics if m["name"] == "TaskDuration"))

    def mcp(self, tool, **arguments):
        call = self._agent.call_tool(tool, {"project": PROJECT, **arguments})
        with ThreadPoolExecutor(1) as pool:  # Playwright has this thread's event loop
            pool.submit(asyncio.run, call).result()


def sweep(on, runs):
    add_rows(on.folder, sample_rows(30), 50, runs)
    rng = random.Random(0)
    with closing(sqlite3.connect(on.folder / f"{PROJECT}.db")) as db, db:
        for at in range(runs):
            config = {f"s{n}": rng.choice([1, 2, "a", rng.random()]) for n in range(50)}
            config = json.dumps({"lr": at % 5, "depth": at % 4, "seed": at, "model": config})
            db.execute("UPDATE configs SET config = ? WHERE run_id = ?", [config, f"{at:032x}"])
    measures, ranked = [[METRIC, "last"]], f"-m {METRIC} --goal min"
    return {
        "`runs_table`: Python": lambda: on.project.runs_table(),
        "Grouped `top`: Python": lambda: on.project.top(METRIC, goal="min", group_by="lr"),
        "Grouped `top`: CLI": lambda: on.cli(f"top {ranked} --group-by lr,depth --format latex"),
        "Grouped `top`: HTTP": lambda: on.ask("confidence", by="config:lr", measures=measures),
        "Grouped `top`: MCP": lambda: on.mcp("leaderboard", metric=METRIC, group_by=["lr"]),
        "`importance`: Python": lambda: on.project.importance(METRIC),
        "`importance`: CLI": lambda: on.cli(f"importance {ranked}"),
        "`importance`: HTTP": lambda: on.ask("importance", measures=measures),
        "`importance`: MCP": lambda: on.mcp("importance", metric=METRIC),
        "`top` of an expression: CLI": lambda: on.cli("top -m exp({train/m1}) --goal min"),
        "Grouped `plot`: CLI": lambda: on.cli(f"plot -m {METRIC} --group-by lr --to a.svg"),
        "`importance`: browser": lambda: on.page("sweep", "svg[role=img]"),
        "Grouped `top`: browser": lambda: on.page("runs", "[role=row], tr", group="config:lr"),
        "One of the runs: HTTP": lambda: on.ask("output", run=RUN),
        "One of the runs: MCP": lambda: on.mcp("run", run="run-0"),
        "One of the runs: CLI": lambda: on.cli("diff run-0 run-1"),
    }


def wide(on, keys):
    add_rows(on.folder, rows := wide_rows(keys, irregular=True), 200, 2)
    wanted = [[RUN, key, 0, None] for key in rows[0]]
    return {
        "`anomalies`: Python": lambda: on.project.anomalies(RUN),
        "`anomalies`: CLI": lambda: on.cli("anomalies -r run-0 -m gradient_norm/*"),
        "`anomalies`: HTTP": lambda: on.http("anomalies", run=RUN, keys=list(rows[0])),
        "`anomalies`: MCP": lambda: on.mcp("anomalies", run=RUN),
        "Heat map of keys: HTTP": lambda: on.http(
            "curves", wanted=wanted, x="step", points=32, system=False
        ),
        "Heat map of keys: browser": lambda: on.page(
            "charts", "canvas", metrics="gradient_norm/*", view="heat"
        ),
        "`runs_table`: Python": lambda: on.project.runs_table(),
        "A run's summary: MCP": lambda: on.mcp("run", run=RUN),
    }


def long(on, steps):
    add_rows(on.folder, sample_rows(4, irregular=True), steps)
    with on.init("declares") as run:
        run.define_metric("gap", expr="exp({train/m2}) - cumsum({train/m1})", summary="mean")
    return {
        "A derived metric: Python": lambda: on.project.series(RUN, "gap", 1000),
        "A derived metric: CLI": lambda: on.cli("top -m gap --goal min --value mean"),
        "A derived metric: HTTP": lambda: on.http(
            "curves", wanted=[[RUN, "gap", 0, None]], x="step", points=1000, system=False
        ),
        "A derived metric: MCP": lambda: on.mcp("curve", run=RUN, metric="{train/m1}*2"),
        "`anomalies`: Python": lambda: on.project.anomalies(RUN),
        "Smoothed `plot`: CLI": lambda: on.cli(f"plot -m {METRIC} --smooth 0.9 --to a.pdf"),
    }


def _lines_of_runs(on, name):
    run = on.project.run(name).id
    return {
        "A curve: Python": lambda: on.project.series(run, METRIC),
        "`top`: CLI": lambda: on.cli(f"top -m {METRIC} --goal min"),
        "The catalog: HTTP": lambda: on.http("opening"),
        "Every curve: HTTP": lambda: on.http(
            "curves",
            wanted=[[each.id, METRIC, 0, None] for each in on.project.runs()],
            x="step",
            points=500,
            system=False,
        ),
        "`anomalies`: MCP": lambda: on.mcp("anomalies", run=run),
        "Charts: browser": lambda: on.page("charts", "canvas"),
    }


def _train(run, first, stop):
    with run:
        for step, row in zip(range(first, stop), sample_rows(5), strict=False):
            run.log(row, step)


def attempts(on, count):
    for at in range(count):
        _train(on.init("a", resume="allow", from_step=at * 80 or None), at * 80, at * 80 + 100)
    return _lines_of_runs(on, "a") | {"Their causes: HTTP": lambda: on.ask("causes", run=RUN)}


def chain(on, forks):
    """Each is forked from the one before, as in population-based training."""
    for at in range(forks):
        origin = (f"f{at - 1}", at * 80) if at else None
        _train(on.init(f"f{at}", fork_from=origin), at * 80 + 1, at * 80 + 100)
    return _lines_of_runs(on, f"f{forks - 1}")


def fan(on, forks):
    add_rows(on.folder, sample_rows(5), 100 * forks)
    for at in range(forks):
        _train(on.init(f"f{at}", fork_from=(RUN, at * 100)), at * 100 + 1, at * 100 + 50)
    return _lines_of_runs(on, f"f{forks - 1}")


def output(on, lines):
    script = f"""import stepwell
stepwell.init({PROJECT!r}, "a", dir={str(on.folder)!r})
for at in range({lines}):
    print(f"\\x1b[32mstep {{at}}\\x1b[0m über loss={{1 / (at + 1):.5f}}")"""
    subprocess.run([sys.executable, "-c", script], stdout=subprocess.DEVNULL, check=True)
    return {
        "`logs`: Python": lambda: on.project.console("a"),
        "`logs`: CLI": lambda: on.cli("logs -r a --search loss=0.1"),
        "`logs`: HTTP": lambda: on.ask("output", run="a", last=1000),
        "`logs`: browser": lambda: on.page("logs", "[role=log]"),
        "`logs`: MCP": lambda: on.mcp("output", run="a"),
    }


def code(on, files):
    """Every tenth line changes, in every tenth file and in a long one whose lines repeat."""
    tree, words = on.folder / "tree", TEXT.splitlines()
    tree.mkdir()
    texts = {f"m{at}.txt": words[at : at + 100] for at in range(files)}
    texts["vocabulary.txt"] = [f"{at % 7}: {at % 97}" for at in range(files * 9)]
    script = f"import stepwell, sys; stepwell.init({PROJECT!r}, sys.argv[1], dir='..')"
    (tree / "train.py").write_text(script)
    for name in "ab":
        for at, (file, lines) in enumerate(texts.items()):
            if name == "b" and at % 10 == 0:
                lines[::10] = (f"{line}!" for line in lines[::10])
            (tree / file).write_text("\n".join(lines))
        for command in ("git init -q", "git add .", f"{sys.executable} train.py {name}"):
            subprocess.run(command.split(), cwd=tree, check=True)
    return {
        "`diff`: Python": lambda: on.project.diff("a", "b"),
        "`diff`: CLI": lambda: on.cli("diff a b"),
        "`diff`: HTTP": lambda: on.ask("code", a="a", b="b"),
        "`diff`: MCP": lambda: on.mcp("diff", a="a", b="b"),
        "`diff`: browser": lambda: on.page("compare", ".code .added"),
        "`restore`: CLI": lambda: on.cli(f"restore a --to {tempfile.mkdtemp(dir='.')}"),
    }


def versions(on, count):
    with on.init("a") as run:
        for at in range(count):
            (file := on.folder / "weights").write_text(str(at))
            run.log_artifact(file, name="model", aliases=[f"epoch-{at}"])
    move = {"artifact": "model", "alias": "staging", "seen": None, "version": "v1", "by": "me"}
    return {
        "`alias`: Python": lambda: on.project.alias_artifact("model:v1", "production"),
        "`alias`: CLI": lambda: on.cli("alias model:v0 production"),
        "`alias`: HTTP": lambda: on.http("edit", name="alias", args=move),
        "`alias`: browser": lambda: on.page("artifacts", "text=production >> visible=true"),
    }


def views(on, count):
    def save(names):
        value = {"page": "charts", "settings": {"hide": [f"{n:032x}" for n in range(50)]}}
        keys = {f"view:{name}": {"seen": None, "value": value} for name in names}
        on.http("edit", name="section", args={"section": "views", "keys": keys})
        on.http("catalog")

    add_rows(on.folder, sample_rows(5), 10)
    save(range(count))
    return {
        "Saving a view: HTTP": lambda: save([time.time()]),
        "Charts: browser": lambda: on.page("charts", "canvas"),
    }


def projects(on, count):
    add_rows(on.folder, sample_rows(5), 10, 50)
    for at in range(count):
        (on.folder / f"p{at}.db").write_bytes((on.folder / f"{PROJECT}.db").read_bytes())

    def overview():
        while not all(each["facts"] for each in on.http("overview").json()):
            pass

    return {
        "The overview: HTTP": overview,
        "The overview: browser": lambda: on.page("projects", "text=/^p\\d+$/ >> visible=true"),
    }


def histograms(on, steps):
    counted = np.histogram(np.random.default_rng(0).normal(size=1000), 64)
    with on.init("a") as run:
        for _ in range(steps):
            run.log({key: stepwell.Histogram(np_histogram=counted) for key in "abcd"})
    return {
        "Heat map: HTTP": lambda: on.http("histograms", run="a", key="a", steps=None, most=160),
        "Heat map: browser": lambda: on.page("charts", "canvas"),
    }


def tables(on, rows):
    """20 runs log a loss, and five tables of completions."""
    table = [[TEXT[at % 9999 :][:400], at / rows] for at in range(rows // 100)]
    for at in range(20):
        with on.init(f"r{at}") as run:
            for step in range(5):
                run.log({"loss": 1 / (at + step + 1), "t": stepwell.Table(["text", "x"], table)})
    return {
        "`top` of the loss: CLI": lambda: on.cli("top -m loss"),
        "The catalog: HTTP": lambda: on.http("opening"),
        "One step's table: HTTP": lambda: on.http("logged", run="r3", key="t", step=2),
        "The Tables page: browser": lambda: on.page("tables", "td >> visible=true"),
        "`runs_table` of the loss: Python": lambda: on.project.runs_table(keys="loss"),
        "A run's summary: MCP": lambda: on.mcp("run", run="r3"),
    }


# What a shape's size counts, the smallest size that it can have, and its usual one.
SHAPES = {
    sweep: ("runs of 53 settings", 20, 500),
    wide: ("keys", 20, 2000),
    long: ("steps", 200, 200_000),
    attempts: ("attempts", 2, 30),
    chain: ("forks of forks", 2, 20),
    fan: ("forks of one run", 2, 30),
    output: ("lines", 10, 10_000),
    code: ("files", 10, 200),
    versions: ("versions", 2, 100),
    views: ("views", 1, 50),
    projects: ("projects", 1, 30),
    histograms: ("steps of histograms", 5, 2000),
    tables: ("completions", 100, 20_000),
}


def seconds_of(work):
    start = time.process_time()
    more = work()
    return time.process_time() - start + (more if isinstance(more, Elsewhere) else 0)


def timed(shape, size, browser=None):
    """Each question is asked for the first time, but only the first finds no cache."""
    with (
        tempfile.TemporaryDirectory(dir=os.environ["TRACKIO_DIR"]) as folder,
        chdir(folder),
        Server(Settings(Path(folder)), port=0) as server,
        httpx.Client(
            base_url=server.url, params={"project": PROJECT}, timeout=None, trust_env=False
        ) as web,
    ):
        on = Interfaces(Path(folder), web, browser)
        questions = shape(on, size)
        questions = {"The first read: Python": lambda: on.project.keys(), **questions}
        return {
            label: seconds_of(work)
            for label, work in questions.items()
            if browser or "browser" not in label
        }


def measure(short):
    """List each question with its size, and the CPU seconds at that size and at ten times it."""
    from tests.dashboard.browsers import chromium

    found = []
    with nullcontext() if short else chromium() as browser:
        for shape, (unit, least, usual) in SHAPES.items():
            size, times = least, [timed(shape, least)]  # which does the imports
            if not short:
                size, times = usual, [timed(shape, usual * n, browser) for n in (1, 10)]
            found += [
                [f"{label}, {size:,} {unit}", [t[label] for t in times]] for label in times[0]
            ]
    return found


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
