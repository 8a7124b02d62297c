"""The layouts of known tools, and what an import says of how it read a file."""

import csv
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell import Project, UsageError, import_runs
from stepwell_integrations.importers.histories import sheet
from tests.importers.stored import contents, imported, names, rows


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    return path


def table(path, records):
    """Writes the records as CSV or as JSON Lines, by the file's ending."""
    if not path.endswith(".csv"):
        return write(path, "".join(f"{json.dumps(record)}\n" for record in records))
    writer = csv.DictWriter(text := io.StringIO(), {key: 0 for each in records for key in each})
    writer.writeheader()
    writer.writerows(records)
    return write(path, text.getvalue())


def steps():
    return [step for step, _ in rows()]


both_formats = pytest.mark.parametrize("path", ["run.csv", "run.log.json"])


def test_a_table_of_runs_needs_only_its_names():
    receipt = imported(write("t.csv", "Name,depth,best_acc\na,2,0.5\nb,3,0.6\na,4,0.7\n"))
    assert receipt.notes == ["In t.csv, each 'Name' is a run, as in W&B's table of runs."]
    assert names() == ["a", "a", "b"]
    assert rows("b") == [(0, {"depth": 3, "best_acc": 0.6})]


def test_a_table_of_runs_gives_their_endings():
    states = ("finished", "killed", "crashed", "failed", "running")
    imported(table("t.csv", [{"Name": state, "State": state, "acc": 1} for state in states]))
    assert {run.name: run.status for run in Project("p").runs()} == {
        **{state: state for state in states},
        **{"killed": "stopped", "running": "crashed"},
    }


def test_a_table_of_runs_in_another_order_with_a_total():
    [note] = imported(write("t.csv", "ACC,STATE,NAME\n1,failed,a\n1,,Total\n")).notes
    assert "'Total'" in note
    assert Project("p").run("a").status == "failed"


@both_formats
@pytest.mark.parametrize(
    ("iters", "expected"),
    [
        ([1, 2] * 3, [1, 2, 3, 4, 5, 6]),
        ([0, 1] * 3, [0, 1, 2, 3, 4, 5]),
        ([50, 100] * 3, [50, 100, 150, 200, 250, 300]),
        ([1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6]),
    ],
)
def test_steps_rise_where_the_iteration_starts_again_each_epoch(path, iters, expected):
    lines = [{"epoch": 1 + n // 2, "iter": each, "loss": n} for n, each in enumerate(iters)]
    imported(table(path, lines[:3]))
    receipt = imported(table(path, lines))
    assert (steps(), +receipt.added) == (expected, {"metrics": 3})
    assert ["starts again" in note for note in receipt.notes] == [True] * (iters != expected)


@both_formats
def test_openmmlabs_validation_takes_no_steps(path):
    lines = [("train", 1, 50, 3), ("val", 1, 7000, 2), ("train", 2, 50, 1)]
    imported(
        table(path, [dict(zip(("mode", "epoch", "iter", "loss"), x, strict=True)) for x in lines])
    )
    assert [(step, row.get("loss"), row.get("val/loss")) for step, row in rows()] == [
        *((50, 3, None), (50, None, 2), (100, 1, None))
    ]


@both_formats
@pytest.mark.parametrize(
    ("step", "others"),
    [
        ("time/total_timesteps", {"time/iterations": 1}),
        ("training_iteration", {"time_total_s": 1.5}),
        ("TotalEnvInteracts", {"Epoch": 1}),
    ],
)
def test_a_known_tools_step(path, step, others):
    assert imported(table(path, [{**others, step: n} for n in (2048, 4096)])).notes == []
    assert steps() == [2048, 4096]


def download(run, tag, *values):
    lines = "".join(f"1700000000.5,{step},{value}\n" for step, value in enumerate(values))
    return write(f"downloads/run-{run}-tag-{tag}.csv", f"Wall time,Step,Value\n{lines}")


def test_tensorboards_downloads_make_one_run_together_or_one_by_one():
    imported(download("base", "loss", 3))
    imported(download("base", "acc", 1))
    download("base", "loss", 3, 2)
    download("wide-2", "loss", 5)
    assert +imported("downloads").added == {"runs": 1, "metrics": 2}
    assert names() == ["base", "wide-2"]
    assert rows("base") == [(0, {"loss": 3}), (0, {"acc": 1}), (1, {"loss": 2})]


def test_dvclives_files_make_one_run_and_the_next_training_another():
    def train(first):
        write("dvclive/metrics.json", json.dumps({"step": 0}, indent=4))
        write("dvclive/plots/metrics/train/loss.tsv", f"step\tloss\n0\t{first}\n")
        write("dvclive/plots/metrics/eval/loss.tsv", "timestamp\tstep\tloss\n1700000000000\t0\t2\n")
        return imported("dvclive")

    assert train(1).notes == []
    assert rows("dvclive") == [(0, {"eval/loss": 2}), (0, {"train/loss": 1})]
    assert "new run" in train(5).notes[0]
    assert [run.summary for run in Project("p").runs()] in (
        [{"eval/loss": 2, "train/loss": each} for each in order] for order in ((1, 5), (5, 1))
    )


@pytest.mark.parametrize("name", ["metrics.json", "log.txt"])
def test_json_lines_are_known_by_their_lines(name):
    table(f"out/a/{name}", [{"iteration": 19, "loss": 2}])
    imported(f"out/a/{name}")
    table(f"out/a/{name}", [{"iteration": 19, "loss": 2}, {"iteration": 39, "loss": 1}])
    table("out/a/questions.json", [{"text": "why"}, {"text": "how"}])
    write("out/a/notes.txt", "step 1\nstep 2\n")
    assert imported("out").notes == []
    assert rows() == rows("a") == [(19, {"loss": 2}), (39, {"loss": 1})]


def test_numbers_in_other_digits_or_in_quotes():
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F) if chr(code) != ","}
    imported(
        write("a.csv", "step".translate(wide) + ",x,y,z\n" + "10,-0.5,٣,10²\n".translate(wide))
    )
    assert rows("a")[0][0] == 10
    assert list(rows("a")[0][1].values()) == [-0.5, 3, "10²".translate(wide)]
    record = {"step": "3", "loss": "0.5", "val": {"n": "-2"}, "id": "007", "x": "1".translate(wide)}
    assert "in quotes are read as numbers" in imported(table("b.jsonl", [record])).notes[0]
    assert rows("b") == [(3, {"loss": 0.5, "val": {"n": -2}, "id": "007", "x": 1})]


@both_formats
@pytest.mark.parametrize(
    ("column", "cells", "said"),
    [
        ("n", [5, 6], ["rows were counted"]),
        ("epoch", [0.5, 1], ["'epoch' is not the step", "rows were counted"]),
        ("time", [1_700_000_000, 3], ["not dates", "rows were counted"]),
    ],
)
def test_counting_rows_is_said_with_its_cause(path, column, cells, said):
    notes = imported(table(path, [{column: cell, "x": 1} for cell in cells])).notes
    assert all(words in note for words, note in zip(said, notes, strict=True))
    assert steps() == [0, 1]


@pytest.mark.parametrize(
    ("text", "values", "said"),
    [
        ("step,key,value,host\n1,loss,2,h\n", {"loss": 2, "host": "h"}, "'key' names each"),
        ("step,name,value,x\n1,n,2,3\n", {"name": "n", "value": 2, "x": 3}, "'name' names no"),
        ("Step,a - x,a - x__MIN,remark\n1,2,2,ok\n", {"x": 2}, "no line of the chart"),
        ("step,x,x\n1,2,3\n", {"x": 2, "x (column 3)": 3}, "used twice"),
    ],
)
def test_a_stray_column_is_said(text, values, said):
    [note] = imported(write("a.csv", text)).notes
    assert said in note
    assert rows() == [(1, values)]


def test_utf16_without_its_mark_is_not_misread():
    Path("a.csv").write_bytes(b"step,x\n0,1\n".decode().encode("utf-16-le"))
    with pytest.raises(UsageError, match="--encoding"):
        import_runs("a.csv", "p")
    with pytest.raises(UsageError, match="no text encoding"):
        import_runs("a.csv", "p", encoding="rot13")
    imported("a.csv", encoding="utf-16-le")
    assert rows() == [(0, {"x": 1})]


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.text('a,"\n\ré', max_size=4), min_size=1, max_size=3), min_size=1),
    st.integers(45, 90),
)
def test_rows_of_any_length_are_split_as_written_wherever_a_block_ends(lines, block):
    lines = [[step, *(f"<{cell}>" for cell in cells)] for step, cells in enumerate(lines)]
    csv.writer(text := io.StringIO()).writerows([["step", *"xyz"], *lines])
    place = tempfile.mkdtemp(dir=".")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheet, "_BLOCK", block)
        import_runs(write(f"{place}/a.csv", text.getvalue()), "p", dir=place)
    found = [[row["step"], *row["metrics"].values()] for row in contents(place)["metrics"]]
    assert found == lines


@both_formats
def test_training_and_validation_rows_do_not_share_a_curve(path):
    lines = [(1, "train", 3), (1, "val", 4), (2, "val", 2), (2, "train", 1)]
    records = [dict(zip(("epoch", "Split", "loss"), each, strict=True)) for each in lines]
    records[1]["val_acc"] = 0.5
    assert "start with val/" in imported(table(path, records)).notes[0]
    assert [(step, row.get("loss"), row.get("val/loss")) for step, row in rows()] == [
        *((1, 3, None), (1, None, 4), (2, None, 2), (2, 1, None))
    ]
    assert rows()[1][1] == {"epoch": 1, "Split": "val", "val/loss": 4, "val_acc": 0.5}
