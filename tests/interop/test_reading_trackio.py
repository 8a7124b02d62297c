"""Stepwell, pointed at Trackio's folder."""

import math
import os
import re

import pyarrow.parquet as pq

import stepwell
from tests.interop import peer
from tests.programs import sql

BASE = "--project p --run base"
# Both programs have these, and each answer holds the given word.
SHARED = {
    "list projects": "p",
    "list runs --project p": "prepare",
    f"list metrics {BASE}": "train/loss",
    f"list system-metrics {BASE}": "fan",
    "list alerts --project p": "Plateau",
    f"list reports {BASE}": "report",
    "list artifacts --project p": "model",
    "get project --project p": "tuned",
    f"get run {BASE}": "sgd",
    f"get metric {BASE} --metric train/loss": "0.25",
    f"get metric {BASE} --metric picture": "a cat",
    f"get metric {BASE} --metric table": "two",
    f"get metric {BASE} --metric weights": "bins",
    f"get snapshot {BASE} --step 3": "0.25",
    f"get system-metric {BASE}": "fan",
    f"get alerts {BASE}": "for 3 steps",
    f"get report {BASE} --report report": "# Title",
    "get artifact --project p --name model": "weights.txt",
    "query project --project p --sql SELECT(metrics)FROM(system_metrics)": "fan",
}
OURS = {
    "get lineage -p p --name model": "tuned",
    "list artifacts -p p --run tuned": "model",
    "top -p p -m train/loss": "tuned",
    "compare -p p base tuned": "0.01",
    "check -p p -r tuned -m train/loss --max 1": "0.25",
    "watch -p p --once -r base": "train/loss",
    "doctor": "p",
}
# Trackio dates a run by its first row, gives no run id, and shows its own notes in a config.
ALLOWED_DIFFERENCES = r"runs/\d/created_at$|base/run_id$|/config/_\w+$|/aliases/\d$"
TRACES = f"list traces {BASE}"


def differences(theirs, ours, path=""):
    """Where our answer lacks or contradicts theirs. Ours may have more fields."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key, value in theirs.items():
            yield from differences(value, ours.get(key, "(absent)"), f"{path}/{key}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for index, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif theirs != ours:
        yield path, theirs, ours


def test_every_command_reads_the_folder_and_changes_no_database(foreign_folder):
    assert sql(foreign_folder / "p.db", "SELECT DISTINCT typeof(metrics) FROM metrics") == [
        ("blob",)
    ]
    before = (foreign_folder / "p.db").read_bytes()
    for command, word in (SHARED | OURS).items():
        assert word in peer.stepwell_says(foreign_folder, command), command
    peer.stepwell_says(foreign_folder, TRACES)
    for format in ("parquet", "static", "csv", "jsonl"):
        peer.stepwell_says(foreign_folder, f"export -p p --to {format} --format {format}")
    assert pq.read_table("parquet/p.parquet")["run_name"].to_pylist() == ["base"] * 9 + ["tuned"]
    endings = sorted(name.partition(".")[2] for name in os.listdir("static/media/base/6"))
    assert endings == ["html", "html.txt", "png"]
    assert (foreign_folder / "p.db").read_bytes() == before
    assert not any(file.stat().st_size for file in foreign_folder.glob("p.db-wal"))


def test_json_answers_agree_with_trackios(trackio_folder):
    trace = peer.ask(trackio_folder, TRACES)["traces"][0]["id"]
    commands = [*SHARED, TRACES, f"get trace {BASE} --trace-id {trace}"]
    ours = {command: peer.ask(trackio_folder, command) for command in commands}
    theirs = peer.trackio(trackio_folder, f"result = {{each: ask(each) for each in {commands}}}")
    for path, their_value, our_value in differences(theirs, ours):
        if path.endswith("/metrics"):  # we list a nested value as a/b, and no key that is only None
            assert set(their_value) ^ set(our_value) == {"val", "val/f1", "gap"}
        else:
            assert re.search(ALLOWED_DIFFERENCES, path), (their_value, our_value)


def test_python_reads_runs_curves_and_artifacts(foreign_folder, tmp_path):
    project = stepwell.Project("p")
    base, tuned, prepare = project.runs()
    assert (base.name, base.group, base.status) == ("base", "g", "finished")
    assert base.config == {"lr": 0.1, "layers": [8, 4], "optimizer": {"name": "sgd"}}
    assert (tuned.summary, prepare.row_count) == ({"train/loss": 0.25}, 0)
    *finite, last = project.series(base, "train/loss")["value"].to_pylist()
    assert (finite, math.isnan(last)) == ([1 / n for n in range(1, 6)], True)
    project.artifact("model:best").download("got")
    assert (tmp_path / "got" / "weights.txt").read_text() == "w1"
    project.export("some", "static", runs=[prepare])
    assert pq.read_table("some/aux/artifacts.parquet")["name"].to_pylist() == ["data"]
