import json
import math
import os
import shutil
import struct
import subprocess
import sys
import zlib
from datetime import datetime
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import stepwell
from stepwell import Project, UsageError, import_runs
from stepwell_integrations.importers.wandb import media
from tests.importers.stored import contents, files, imported, names, rows, times

LONG = [(step, {"square": step * step, "third": step / 3}) for step in range(300)]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Runs Python with W&B's client, offline and inside a folder of its own."""
    place = tmp_path_factory.mktemp("client")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("WANDB_")}
    environment |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    environment |= {f"WANDB_{kind}_DIR": str(place) for kind in ("CONFIG", "CACHE", "DATA")}

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=place, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    run(Path(__file__).with_name("wandb_program.py"))
    run.folder = place / "wandb"
    return run


def copy_of(client, run_id):
    """Copies a run's folder, under the name that an online run has, and returns its log."""
    [folder] = client.folder.glob(f"offline-run-*-{run_id}")
    copy = shutil.copytree(folder, Path("wandb", folder.name.removeprefix("offline-")))
    return copy / f"run-{run_id}.wandb"


def test_a_run_comes_with_all_that_was_logged(client):
    copy_of(client, "whole")
    assert imported("wandb").notes == [
        "Skipped 1 value(s) of kinds that Stepwell lacks in wandb, such as object3D-file."
    ]
    project = Project("p")
    run = project.run("whole")
    assert (run.name, run.status, run.group, run.tags, run.notes) == (
        *("renamed", "finished", "sweep"),
        *(("b", "c"), "went well"),
    )
    assert run.config == {"lr": 0.2, "optimizer": {"name": "adam"}, "password": "<redacted>"}
    logged = dict(rows())
    assert list(logged) == [0, 1, 10, 20, 21, 22]
    first = {"loss": 1.5, "count": 2**60 + 1, "text": 'é"', "good": True, "none": None, "epoch": 0}
    assert logged[0] == first
    assert str(logged[1]) == str(
        {"list": [1, 2], "odd": {"deep": {"low": -math.inf}, "nan": math.nan}}
    )
    assert logged[22] == {"loss": 0.25, "long": "x" * 70_000}
    expected = {"loss": 0.25, "epoch": 99, "val/acc": 0.75, "scores/x": 1, "scores/y": 2}
    assert {key: run.summary.get(key) for key in (*expected, "gone")} == {**expected, "gone": None}
    assert not [key for key in run.summary if key.startswith("_")]
    with project.snapshot() as snapshot:
        assert snapshot.definitions.of("val/acc").step_metric == "epoch"
    stored = contents(stepwell.data_folder())
    assert [(each["title"], each["level"]) for each in stored["alerts"]] == [("Done", "error")]
    assert 0.01 < stored["system"][0]["metrics"]["process/memory"] < 4  # GiB


def test_output_comes_as_lines_without_credentials(client):
    imported(copy_of(client, "whole"))
    lines = Project("p").console("whole").splitlines()
    assert [line for line in lines if not line.startswith("wandb: ")] == [
        *("starting with <redacted>", "<redacted>", "100%", "WARNING:own:careful", "bye")
    ]
    stored = b"".join(files(stepwell.data_folder()).values())
    assert [secret in stored for secret in (b"a1B2", b"c2VjcmV0", b"hunter2222")] == [False] * 3


def test_media_and_tables(client):
    imported(copy_of(client, "whole"))
    row = dict(rows())[21]

    def file(value):
        return stepwell.data_folder() / "media" / value["file_path"]

    images = [row["image"], *row["images"]]
    assert [np.asarray(PIL.Image.open(file(each))).max() for each in images] == [1, 2, 3]
    assert [each["caption"] for each in images] == ["one", "two", None]
    assert {each["_type"] for each in images} == {stepwell.Image.TYPE}
    assert file(row["sound"]).read_bytes().startswith(b"RIFF")
    assert "<b>bold</b>" in file(row["pages"][0]).read_text()
    assert row["histogram"] == {"_type": "trackio.histogram", "bins": [1, 2, 3], "values": [1, 2]}
    assert row["table"]["_value"] == [{"n": 1, "word": "x"}, {"n": 2, "word": "y"}]


def test_deleting_a_run_frees_its_media(client):
    imported(copy_of(client, "whole"))
    assert len(files(stepwell.data_folder(), "media")) == 5
    Project("p").delete_run("whole")
    assert files(stepwell.data_folder(), "media") == {}


def test_a_file_that_is_missing_or_lies_outside_is_left_out(client):
    log = copy_of(client, "whole")
    Path("private.png").write_text("private")
    [image] = log.parent.glob("files/media/images/image_*")
    image.unlink()
    image.symlink_to(Path("private.png").absolute())
    shutil.rmtree(log.parent / "files/media/table")
    assert "2 value(s) whose file is not in" in " ".join(imported(log).notes)
    assert dict(rows())[21].keys() == {"images", "sound", "pages", "histogram"}


def test_endings_resumes_forks_and_projects(client):
    with pytest.raises(UsageError, match=r"--source-project.*other, vision"):
        import_runs(client.folder, "p")
    assert (
        "steps of resumed start again" in imported(client.folder, source_project="vision").notes[1]
    )
    project = Project("p")
    assert {run.id: (run.status, run.error) for run in project.runs()} == {
        **dict.fromkeys(("whole", "resumed", "fork"), ("finished", None)),
        "failed": ("failed", "Exit code 3"),
        "killed": ("stopped", "killed"),
        "preempted": ("stopped", "pre-empted"),
    }
    assert project.run("resumed").stats("loss").values == 2
    fork = project.run("fork")
    assert (fork.parent_id, fork.fork_step, rows("fork")) == ("whole", 1, [(2, {"loss": 4})])


def test_rows_and_times_are_those_that_the_clients_reader_gives(client):
    log = copy_of(client, "long").absolute()
    imported(log)
    assert rows() == LONG
    keys = ["--keys", "third,_timestamp", "--limit", "300"]
    theirs = json.loads(client("-m", "wandb", "leet", "history", log, *keys))
    seconds = [datetime.fromisoformat(time).timestamp() for time in times()]
    assert seconds == pytest.approx([row["_timestamp"] for row in theirs["rows"]], abs=1e-6, rel=0)
    assert [row["_step"] for row in theirs["rows"]] == [step for step, _ in rows()]


@pytest.mark.parametrize("run_id", ["whole", "long"])
def test_a_file_imported_as_it_grows_gives_what_the_whole_file_gives(client, run_id):
    log = copy_of(client, run_id)
    whole = log.read_bytes()
    import_runs(log, "p", dir="whole")
    added = 0
    for size in sorted({*range(1500, len(whole), len(whole) // 12), 32768, len(whole) - 1}):
        log.write_bytes(whole[:size])
        receipt = import_runs(log, "p")
        added += receipt.added["metrics"]
        assert Project("p").run(run_id).status == "crashed"
    assert "cut-off" in " ".join(receipt.notes)
    log.write_bytes(whole)
    added += imported(log).added["metrics"]
    expected = contents("whole")
    assert str(contents(stepwell.data_folder())) == str(expected)
    assert Project("p").console(run_id) == Project("p", dir="whole").console(run_id)
    assert added == len(expected["metrics"])


def test_damage_costs_only_its_own_rows_which_a_sound_copy_brings(client):
    log = copy_of(client, "long")
    whole = log.read_bytes()
    log.write_bytes(whole[:40_000] + b"\xff" * 2000 + whole[42_000:])
    assert "1 damaged stretch" in imported(log).notes[0]
    assert 200 < len(rows()) < 300
    assert all(row in LONG for row in rows())
    log.write_bytes(whole)
    imported(log)
    assert sorted(rows(), key=lambda row: row[0]) == LONG


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"step,loss\n", "does not start")])
def test_a_file_without_a_run_is_refused_alone_and_skipped_among_others(client, content, cause):
    copy_of(client, "failed")
    Path("wandb/bad.wandb").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        import_runs("wandb/bad.wandb", "p")
    assert cause in imported("wandb").notes[0]
    assert names() == ["failed"]


def log_of(*records):
    """Writes small records, given as dicts, with the client's own definitions."""
    from wandb.proto.wandb_internal_pb2 import Record

    opening = {"run": {"run_id": "r", "start_time": {"seconds": 1_700_000_000}}}
    parts = [b":W&B\xe1\xbe\x00"]
    for record in (opening, *records):
        data = Record(**record).SerializeToString()
        parts += [struct.pack("<IHB", zlib.crc32(b"\1" + data), len(data), 1), data]
    Path("run-r.wandb").write_bytes(b"".join(parts))
    return "run-r.wandb"


def items(**texts):
    return [{"key": key, "value_json": text} for key, text in texts.items()]


def test_the_spellings_of_older_clients():
    """They nest values in JSON, and write the whole summary once, at the end."""
    row = items(_step="4", _timestamp="1700000001.5", big=str(2**70), loss="0.5", acc="0.1")
    summary = items(_step="5", loss='{"min": 0.5}', big=str(2**70), acc="0.9", d='{"a": 1}')
    typed = [{"key": "zero", "number": 0.0}, {"key": "no", "boolean": False}]
    imported(
        log_of(
            {"history": {"item": row}},
            {"history": {"item": [*items(d='{"a": 1}'), *typed], "step": {"num": 5}}},
            {"summary": {"update": summary}},
        )
    )
    first = {"acc": 0.1, "big": 2**70, "loss": 0.5}
    assert str(rows()) == str([(4, first), (5, {"d": {"a": 1}, "no": False, "zero": 0.0})])
    assert times()[0] == "2023-11-14T22:13:21.500000+00:00"
    assert contents(stepwell.data_folder())["runs"][0]["summary"] == {"acc": 0.9}


def test_rows_without_steps_are_counted_with_a_note():
    row = {"history": {"item": items(x="1")}}
    assert "counted" in imported(log_of(row, row)).notes[0]
    assert rows() == [(0, {"x": 1}), (1, {"x": 1})]


@pytest.mark.parametrize("text", ["", "1,2", "9" * 5000, "[" * 20_000], ids=range(4))
def test_a_value_that_is_not_json_costs_only_its_record(text):
    records = [
        {"history": {"item": items(_step=str(n), x=x)}} for n, x in enumerate(["1", "[", "2"])
    ]
    receipt = imported(log_of({"config": {"update": items(lr=text)}}, *records))
    assert "2 record(s) that cannot be read" in receipt.notes[0]
    assert rows() == [(0, {"x": 1}), (2, {"x": 2})]


def test_a_small_record_cannot_stand_for_gigabytes_of_tables(monkeypatch):
    monkeypatch.setattr(media, "_MAX_TABLE_BYTES", 1000)
    Path("files").mkdir()
    Path("files/t").write_text(json.dumps({"columns": ["a"], "data": [["x" * 400]]}))
    Path("files/wide").write_text(json.dumps({"columns": ["a" * 200], "data": [[1]] * 50}))
    tables = [{"_type": "table-file", "path": name} for name in ("wide", "t", "t")]
    row = items(_step="0", tables=json.dumps(tables))
    assert "2 table(s) that are" in imported(log_of({"history": {"item": row}})).notes[0]
    assert [bool(table) for table in rows()[0][1]["tables"]] == [False, True, False]


@pytest.mark.parametrize("section", ["config", "summary"])
def test_a_value_that_is_nested_too_deeply_does_not_stop_the_import(section):
    deep = {"nested_key": ["a"] * 40, "value_json": "[" * 40 + "]" * 40}
    receipt = imported(log_of({section: {"update": [*items(b="1"), deep]}}))
    assert "cannot be read" in receipt.notes[0]
    assert getattr(Project("p").run("r"), section) == {"b": 1}


def test_saved_files_come_along_unless_they_are_links():
    for name in ("checkpoints/best.pt", "config.yaml", "wandb-summary.json", "media/images/a.png"):
        Path("files", name).parent.mkdir(parents=True, exist_ok=True)
        Path("files", name).touch()
    Path("files/checkpoints/gone.pt").symlink_to("elsewhere.pt")  # as `save` leaves it
    assert imported(log_of()).notes == [
        "Skipped 1 saved file(s) that are only links in run-r.wandb, such as 'checkpoints/gone.pt'."
    ]
    saved = stepwell.data_folder() / "media/p/files/r"
    assert [file for file in saved.rglob("*") if file.is_file()] == [saved / "checkpoints/best.pt"]


def test_a_first_attempt_that_was_allowed_to_resume_is_not_called_resumed(client):
    assert imported(max(client.folder.glob("offline-run-*-resumed"))).notes == []


def test_output_is_what_would_stay_on_a_terminal():
    pieces = ["\x1b[1mone\x1b[0m\r\n", "1/2\b\b\b2/2\n", "\r10%", "\r\x1b[K100%"]
    imported(log_of(*({"output_raw": {"line": piece}} for piece in pieces), {"exit": {}}))
    assert Project("p").console("r").splitlines() == ["one", "2/2", "100%"]
