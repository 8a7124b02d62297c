"""Each target makes sound input once, and then yields a function that tries a damaged copy."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

import stepwell
from stepwell_integrations.importers.tensorboard import records as event_records
from stepwell_integrations.importers.wandb import framing
from tests.servers import call, serve
from tests_slow.fuzzing import mutations

WANDB_PROGRAM = Path(__file__).parents[2] / "tests" / "importers" / "wandb_program.py"
RUN = """
import os, stepwell
run = stepwell.init("p", "r", {"lr": 0.1, "model": {"depth": 2}}, tags=["t"], id="r", dir="seed")
run.define_metric("val/*", step_metric="epoch", summary="max")
for step in range(3):
    run.log({"loss": 1 / (step + 1), "epoch": step, "val": {"acc": 0.5}, "text": "x"})
run.log({"t": stepwell.Table(["a"], [[1]])})
run.log({"c": stepwell.Trace([{"role": "user", "content": "hi"}])})
print("output")
run.log_system({"cpu": 1})
run.alert("title", "text")
run.summary["best"] = 1
run.flush()
os._exit(0)
"""
EVENTS = """
import numpy as np
from torch.utils.tensorboard import SummaryWriter
with SummaryWriter("seed") as writer:
    for step in range(3):
        writer.add_scalar("loss", 1 / (step + 1), step, new_style=step == 2)
    writer.add_text("text", "words", 1)
    writer.add_histogram("weights", np.arange(9), 1)
    writer.add_image("image", np.zeros((3, 2, 2)), 1)
    writer.add_hparams({"lr": 0.1, "name": "a"}, {"best": 1}, run_name=".")
"""


def python(*arguments):
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_DIR": "."}
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | offline, check=True, capture_output=True)


def read_everything(name, folder):
    """Whatever was let in must be readable. Here even our own errors are findings."""
    if name not in stepwell.project_names(folder):
        return
    project = stepwell.Project(name, folder)
    for run in project.runs():
        _ = run.summary, run.status, run.settings, run.provenance, project.console(run)
    project.history(), project.history(system=True), project.runs_table()
    project.alerts(), project.traces()
    project.export(f"{folder}/exported", "parquet")


def damaged(draw, items, mutate):
    items = list(items)
    for at in draw.sample(range(len(items)), draw.choice([1, 1, 2, 4])):
        items[at] = mutate(items[at])
    return items


@contextmanager
def journals():
    python("-c", RUN)
    [file] = Path("seed/journals/p").glob("*.journal")
    bodies = [line[9:] for line in file.read_bytes().split(b"\n")[:-1]]

    def attempt(draw):
        def mutate(body):
            if draw.random() < 0.3:
                return mutations.of_bytes(draw, body)
            *fields, payload, _ = body.split(b"\t")
            payload = json.dumps(mutations.of_json(draw, json.loads(payload))).encode()
            return b"\t".join([*fields, payload, b""])

        # Either the checksums fail, or they hold for nonsense, as after a fault of the writer.
        lines = bodies if (is_garbled := draw.random() < 0.5) else damaged(draw, bodies, mutate)
        content = b"".join(b"%08x\t%b\n" % (crc32(line), line) for line in lines)
        for _ in range(is_garbled * draw.randint(1, 3)):
            content = mutations.of_bytes(draw, content)
        Path("case/journals/p").mkdir(parents=True)
        Path("case/journals/p", file.name).write_bytes(content)
        with stepwell.init("p", "next", dir="case", save_code=False, capture_console=False) as run:
            run.log({"after": 1})
            assert run.flush(10), "a damaged journal holds up the next run"
        assert stepwell.Project("p", "case").run(run.id).summary == {"after": 1}
        if is_garbled:
            read_everything("p", "case")

    yield attempt


@contextmanager
def logged_values():
    messages = [{"role": "user", "content": "hi"}]
    spans = [{"id": "a", "name": "n", "start_time": "2020-01-01", "usage": {"input_tokens": 1}}]
    row = {
        "trace": {"_type": "trackio.trace", "messages": messages, "metadata": {}, "spans": spans},
        "table": {"_type": "trackio.table", "_value": [{"a": 1}]},
        "image": {"_type": "trackio.image", "file_path": "p/r/0/a.png"},
        "loss": 1.0,
    }
    calls = [
        lambda run, values: run.log(values),
        lambda run, values: run.log_system(values),
        lambda run, values: run.summary.update(values),
        lambda run, values: run.config.update(values),
        lambda run, values: run.record_provenance(values),
        lambda run, values: run.update_section("own", values),
    ]

    def attempt(draw):
        with stepwell.init("p", dir="case", save_code=False) as run:
            for _ in range(10):
                if isinstance(values := mutations.of_json(draw, row), dict):
                    draw.choice(calls)(run, values)
            assert run.flush(10), "a value holds up the rows after it"
        read_everything("p", "case")

    yield attempt


@contextmanager
def expressions():
    python("-c", RUN)
    project = stepwell.Project("p", "seed")
    words = "{loss} {val/acc} {text} {t} {no} { } ( ) ( ) , + - * / ** ^ % 0 1 -1 1e999 .5 1e-400"
    words = [
        *words.split(),
        *[
            "exp(",
            "log(",
            "abs(",
            "min(",
            "max(",
            "diff(",
            "cumsum(",
            "sqrt(",
            "mean(",
            "step",
            "time",
        ],
    ]
    seeds = ["exp({loss})", "{loss} / ({epoch} - 1)", "max({loss}, {val/acc}) ** 2", "-{loss} + 1"]

    def attempt(draw):
        text = draw.choice(seeds)
        for _ in range(draw.randint(1, 4)):
            start, word = draw.randrange(len(text) + 1), draw.choice(words)
            word = draw.choice(
                [word, f"{word} {draw.choice(seeds)}", word * draw.choice([2, 40, 900])]
            )
            text = text[:start] + word + text[start + draw.choice([0, 0, 1, 6]) :]
        with suppress(stepwell.UsageError, stepwell.NotFoundError):
            project.points("r", [text])
            project.top(text, goal="min")

    yield attempt


def importer(name, records, frame):
    def attempt(draw):
        data = frame(damaged(draw, records, lambda record: mutations.of_message(draw, record)))
        Path("case").mkdir()
        Path("case", name).write_bytes(
            mutations.of_bytes(draw, data) if draw.random() < 0.2 else data
        )
        with suppress(stepwell.UsageError):
            stepwell.import_runs(Path("case", name), "p", dir="case/data")
        read_everything("p", "case/data")

    return attempt


@contextmanager
def wandb_files():
    python(WANDB_PROGRAM)
    file = next(Path().rglob("run-whole.wandb"))
    records = [data for data, _ in framing.read_records(file, print) if len(data) < 1500][:60]

    def frame(records):
        chunks = (struct.pack("<IHB", crc32(b"\1" + data), len(data), 1) + data for data in records)
        return file.read_bytes()[:7] + b"".join(chunks)

    yield importer(file.name, records, frame)


@contextmanager
def event_files():
    python("-c", EVENTS)
    files = sorted(Path("seed").glob("events.*"))
    records = [data for file in files for data, _ in event_records.read_records(file, print)]

    def checked(data):
        return data + struct.pack("<I", event_records._masked(data))

    def frame(records):
        return b"".join(checked(struct.pack("<Q", len(data))) + checked(data) for data in records)

    yield importer(files[0].name, records, frame)


@contextmanager
def request_bodies():
    python("-c", RUN)
    run = {"project": "p", "run": "r", "run_id": "r"}
    [outbox] = stepwell.Outbox.fill(stepwell.Project("p", "seed"), "http://127.0.0.1")
    columns = ("kind", "ids", "steps", "timestamps", "payloads")
    parts = outbox.batch({}, 1000, 1 << 20).parts
    records = [dict(zip(columns, part.records, strict=False)) for part in parts]
    entry = {**run, "step": 1, "metrics": {"a": 1}, "config": {"b": 2}, "log_id": "x"}
    entry["timestamp"] = "2020-01-01T00:00:00+00:00"
    thinning = {"x": "step", "points": 9, "system": False}
    seeds = [("api/stepwell_apply", {**run, "records": records})] * 6 + [
        ("api/bulk_log", {"logs": [entry]}),
        ("api/bulk_log_system", {"logs": [entry]}),
        ("api/bulk_alert", {"alerts": [{**entry, "title": "t", "text": "x", "level": "info"}]}),
        ("api/get_logs", run),
        ("api/get_metric_values", {**run, "metric_name": "loss", "step": 1}),
        ("data/curves", {"project": "p", "wanted": [["r", "loss", 0, None]], **thinning}),
        ("data/ask", {"project": "p", "name": "output", "args": {"run": "r", "last": 5}}),
        ("data/results", {"project": "p", "runs": ["r"], "keys": ["loss"]}),
        ("data/edit", {"project": "p", "name": "tags", "args": {"runs": ["r"], "add": ["a"]}}),
    ]

    def attempt(draw):
        path, arguments = draw.choice(seeds)
        if path != "api/stepwell_apply":
            assert call(server, "/api/stepwell_apply", seeds[0][1]).status == 200
        body = json.dumps(mutations.of_json(draw, arguments)).encode()
        headers = {"Content-Type": "application/json"}
        if draw.random() < 0.1:
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        body = mutations.of_bytes(draw, body) if draw.random() < 0.15 else body
        reply = call(server, f"/{path}", body, headers)
        assert reply.status < 500, (path, body[:300])
        read_everything("p", "case")
        assert call(server, "/data/opening?project=p").status in (200, 404)

    with serve(Path("case").absolute()) as server:
        yield attempt


def clear():
    shutil.rmtree("case", ignore_errors=True)


_ALL = (journals, logged_values, expressions, wandb_files, event_files, request_bodies)
TARGETS = {target.__name__: target for target in _ALL}
