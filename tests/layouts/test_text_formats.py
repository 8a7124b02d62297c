import csv
import json
import math
import os

import duckdb
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell.cli.root import root
from stepwell.kernel.records.decoding import restore_floats
from tests import strategies


def exported(rows, file, name="r"):
    with stepwell.init(project := stepwell.new_run_id(), name, auto_log_cpu=False) as run:
        for row in rows:
            run.log(row)
    stepwell.Project(project).export(file)
    return read_csv(file) if file.endswith(".csv") else read_lines(file)


def read_csv(file):
    with open(file, encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def read_lines(file):
    with open(file, "rb") as lines:
        return [json.loads(line, parse_constant=pytest.fail) for line in lines]


@pytest.mark.parametrize(("format", "read"), [("csv", read_csv), ("jsonl", read_lines)])
def test_a_folder_gets_a_file_for_each_table(project, format, read):
    project.export("out", format)
    assert len(os.listdir("out")) == 14
    assert all(read(f"out/{name}") for name in os.listdir("out") if "_records" not in name)
    assert read(f"out/p.alerts.{format}")[-1]["title"] == "Plateau"
    assert len(read(f"out/p.metrics.{format}")) == 10


@pytest.mark.usefixtures("project")
def test_the_command_takes_a_file_name_and_a_choice():
    for file in ("loss.csv", "loss.JSONL"):
        command = f"export -p p --to {file} --run tuned --run prepare --key train"
        assert CliRunner().invoke(root, command.split()).stdout == f"{file}\n"
    assert [(row["step"], row["train/loss"]) for row in read_csv("loss.csv")] == [("10", "0.25")]
    assert [row["metrics"] for row in read_lines("loss.JSONL")] == [{"train/loss": 0.25}]


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-A1", "@SUM(1)", "\t=1", "\r=1", " =1", "\uff1d1"]
)
def test_no_csv_cell_is_a_formula(text):
    [row] = exported([{text: text, "in": {"side": text}, "number": -1.5}], "out.csv", name=text)
    assert row[f"'{text}"] == row["in/side"] == row["run_name"] == f"'{text}"
    assert row["number"] == "-1.5"


def test_csv_keeps_values_exact_and_is_read_by_another_engine():
    rows = [
        {"x": 0.1 + 0.2, "n": 2**60, "text": 'é,"\nb', "list": [1, 2], "a": {"b": 1}, "a/b": 2},
        {"x": math.nan, "step": "mine", "gap": None},
        {"x": -math.inf},
    ]
    first, second, _ = exported(rows, "out.csv")
    assert list(first.values())[6:-1] == [repr(0.1 + 0.2), str(2**60), 'é,"\nb', "[1, 2]", "1", "2"]
    assert first["a/b"] == "2"
    assert (second["step"], second["__trackio_key__step"], second["n"]) == ("1", "mine", "")
    assert repr(duckdb.sql("SELECT x FROM 'out.csv'").fetchall()[1:]) == "[(nan,), (-inf,)]"


def test_mixed_types_are_safe_in_csv():
    assert [r["x"] for r in exported([{"x": -1}, {"x": "=1"}], "out.csv")] == ["-1", '"=1"']


@settings(max_examples=30)
@given(st.lists(strategies.rows, max_size=5))
def test_any_rows_come_back_from_json_lines_and_fill_a_csv_file(rows):
    lines = exported(rows, "out.jsonl")
    assert strategies.same([restore_floats(line["metrics"]) for line in lines], rows)
    assert [line["step"] for line in exported(rows, "out.csv")] == [*map(str, range(len(rows)))]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_folder_of_tables_imports_as_the_runs_that_it_holds(format):
    with stepwell.init("v1.2", name="a", config={"lr": 1}) as run:
        run.log({"loss": 1})
        run.log_system({"cpu": 5})
        run.alert("Done")
    stepwell.Project("v1.2").export("tables", format)
    stepwell.import_runs("tables", "copy")
    assert [(r.name, r.summary) for r in stepwell.Project("copy").runs()] == [("a", {"loss": 1})]


@pytest.mark.parametrize(("to", "format"), [("a.xlsx", None), ("a.json", None), ("a.csv", "jsonl")])
def test_a_file_name_does_not_become_a_folder(to, format, tmp_path):
    stepwell.init("p").finish()
    with pytest.raises(stepwell.UsageError, match="For one file"):
        stepwell.Project("p").export(to, format)
    assert not (tmp_path / to).exists()
    assert stepwell.Project("p").export("lr0.1", format)
