import csv
import math
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell import Project, UsageError, import_runs
from stepwell_integrations.importers.histories import sheet
from tests import strategies
from tests.importers.stored import contents, imported, names, rows, times


def load(text, path="run.csv", **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode() if isinstance(text, str) else text)
    return imported(path, **options)


EXPECTED = [(0, {"loss": 1234.5, "note": "é"}), (10, {"acc": 0.25}), (10, {"loss": math.nan})]
SPELLINGS = {
    "clean": "step,loss,acc,note\n0,1234.5,,é\n10,,0.25,\n10,nan,,\n",
    "german": "\ufeffLauf;;;\r\n;;;\r\nStep;loss;acc;note\r\n0;1.234,5;;é\r\n10;;0,25;\n10;NaN;;",
    "tabs": "loss\tacc\tnote\tglobal_step\r1234.5\t\té\t0\r\t2.5E-01\t\t10\rNAN\t\t\t\r",
    "titles": 'sep=,\nOn,2024\n\n"STEP ", loss,acc,note\n0,"1,234.5",NA, é\n10.0,,25%\n10,nan\n',
    "quoted_commas": 'step,loss,acc,note,\n0,"1234,5",,é,\n\n10,,"0,25",,\n10,nan,,,\n,,,,\n',
    "joined": "step,loss,acc,note\n0,1234.5,,é\nstep,loss,acc,note\n10,,.25,\n10,nan,,,\n",
    "formulas": "step,loss,acc,note\n0,1234.5,#DIV/0!,é\n10,#N/A,0.25,\n10,nan,,\n",
    "indexed": ",step,loss,acc,note\n0,0,+1234.5,,é\n1,10,,0.25,\n2,10,nan,,\n",
}
SAID = {"german": "above the header", "titles": "2 row(s) above", "joined": "repeated header"}
SAID |= {"indexed": "as an index"}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows(name):
    notes = load(SPELLINGS[name]).notes
    assert [SAID[name] in note for note in notes] == [True] * (name in SAID)
    assert strategies.same([list(row) for row in rows()], [list(row) for row in EXPECTED])


@pytest.mark.parametrize(
    ("text", "cause", "fix"),
    [
        ("step;loss\n1;1.234\n", "'1.234'.*--decimal", {"decimal": ","}),
        ("date,loss\n01/02/2024,1\n", "'01/02/2024'.*--time-format", {"time_format": "%d/%m/%Y"}),
        ("step,n\n0.5,1\n", "0.5.*--step-column", None),
        ("step,é\n0,1\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("step,é\n0,1\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        ("step,loss\n0,1\n1,0,5\n", "line 3.*3 cells", None),
        ('step,a\n0,1\n1,"2\n2,3\n', "line 3.*never closed", None),
        ('step,a,b\n0,"1,2\n1,2,3', "line 2.*never closed", None),
        ("0,1.5\n1,2.5\n", "no header", None),
        ("step,loss\n", "no rows", None),
        ("", "no header", None),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(folder, text, cause, fix):
    with pytest.raises(UsageError, match=cause):
        load(text)
    assert stepwell.project_names(folder) == []
    if fix:
        assert load(text, **fix).added["metrics"] == 1


@pytest.mark.parametrize(
    "spelling",
    [
        *("1706875200", "1706875200000", "1706875200.0", "2024-02-02T12:00:00Z"),
        *("2024-02-02 12:00", "2024-02-02T13:00:00+01:00", "02.02.2024 12:00", "2/2/2024 12:00 PM"),
        '"Feb 2, 2024 12:00"',
    ],
)
def test_times_are_kept(spelling):
    load(f"Wall time,Step,Value\n{spelling},1,2\n,2,3\n")
    assert times() == ["2024-02-02T12:00:00.000000+00:00"] * 2
    assert rows() == [(1, {"Value": 2}), (2, {"Value": 3})]


def test_one_date_settles_the_order_of_all():
    load("date,x\n01/02/2024,1\n13/02/2024,2\n")
    assert [time[:10] for time in times()] == ["2024-02-01", "2024-02-13"]


def test_without_steps_epochs_or_else_rows_count_and_a_duration_is_no_time():
    load("epoch,time\n1,2.5\n2,5\nmean,3\n", "a.csv")
    load("loss\n1\n2\n", "b.csv")
    load("n,loss\n5,1\n", "c.csv", step_column="n", name="given")
    assert rows("a") == [(1, {"epoch": 1, "time": 2.5}), (2, {"epoch": 2, "time": 5})]
    assert rows("b") == [(0, {"loss": 1}), (1, {"loss": 2})]
    assert rows("given") == [(5, {"loss": 1})]


def test_wandb_charts_and_run_tables():
    lines = [f"{run} - {key}" for run in ("a", "b") for key in ("_step", "val/loss")]
    columns = ["trainer/global_step", *(n + end for n in lines for end in ("", "__MIN", "__MAX"))]
    cells = [columns, ["5", *"777", *["0.5"] * 3, *[""] * 6], ["9", *"888111888222"]]
    with open("wandb_export.csv", "w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(cells)
    imported("wandb_export.csv")
    assert rows("a") == [(5, {"val/loss": 0.5}), (9, {"val/loss": 1})]
    assert rows("b") == [(9, {"val/loss": 2})]
    load('"Name","State","Created","lr"\n"c","finished","2024-01-01T00:00:00.000Z","0.1"\n')
    assert rows("c") == [(0, {"State": "finished", "lr": 0.1})]


def test_a_file_with_one_value_a_row_and_several_runs():
    load("run_id,key,value,step\nx,loss,1,0\ny,loss,2,0\nx,acc,3,1\n")
    assert (rows("x"), rows("y")) == ([(0, {"loss": 1}), (1, {"acc": 3})], [(0, {"loss": 2})])


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_our_own_export_of_metrics(format):
    logged = [(3, {"loss": 0.5, "step": "=1+1"}), (4, {"loss": -math.inf})]
    with stepwell.init("q", "a") as run:
        for step, row in logged:
            run.log(row, step)
    Project("q").export(f"out.{format}")
    imported(f"out.{format}")
    assert rows("a") == logged
    assert times() == [row["timestamp"] for row in contents(run.data_dir, "q")["metrics"]]


def test_a_run_is_known_by_its_rows_wherever_the_file_is():
    start = "step,a\n0,1\n1,2\n"
    load(start, "x/v0/metrics.csv")
    grown = "step,a,b\n0,1,\n1,2,\n2,,3\n"
    assert +load(grown, "y/v0/metrics.csv").added == {"metrics": 1}
    assert +load(start, "z/v0/metrics.csv").added == {}
    receipt = load("step,a\n0,1\n1,5\n", "x/v0/metrics.csv")
    assert +receipt.added == {"runs": 1, "metrics": 2}
    assert "differs" in receipt.notes[0]
    assert names() == ["v0", "v0"]


def test_a_folder_gives_a_run_for_each_file_with_steps():
    files = {"a/v0/metrics": "step,x\n0,1\n1,2\n", "b/v0/metrics": "step,x\n0,1\n1,3\n"}
    for name, text in {**files, "c": "iter,x\n0,1\n", "data": "x,y\n1,2\n"}.items():
        Path("logs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("logs", f"{name}.csv").write_text(text)
    assert "data.csv has no step" in imported("logs").notes[-1]
    assert (names(), len(rows())) == (["a/v0", "b/v0", "c"], 5)


def test_runs_with_one_seed_stay_apart_though_one_is_the_start_of_the_other():
    for name, text in {"short": "0,1\n", "twin": "0,1\n", "long": "0,1\n1,2\n"}.items():
        Path("logs", name, "v0").mkdir(parents=True)
        Path("logs", name, "v0/metrics.csv").write_text(f"step,x\n{text}")
    assert imported("logs").notes == []
    assert [len(rows(f"{name}/v0")) for name in ("short", "twin", "long")] == [1, 1, 2]


def test_the_last_cell_may_have_several_lines():
    assert load('step,a\n0,x\n1,"y\nz"').notes == []
    assert rows() == [(0, {"a": "x"}), (1, {"a": "y\nz"})]


def test_a_date_column_without_dates_is_reported():
    assert "'date', kept as a value" in load("step,date\n0,45352.5\n").notes[0]
    assert rows() == [(0, {"date": 45352.5})]


def test_a_row_that_is_still_being_written_waits():
    assert "cut-off" in load("step,a,b\n0,1,2\n1,0.1").notes[0]
    load("step,a,b\n0,1,2\n1,0.123,4\n")
    assert rows() == [(0, {"a": 1, "b": 2}), (1, {"a": 0.123, "b": 4})]


def test_a_fault_late_in_a_long_file_leaves_no_half_run(monkeypatch, folder):
    monkeypatch.setattr(sheet, "_BLOCK", 1000)
    text = "step,a,b\n" + "".join(f"{step},1,2\n\n" for step in range(1000))
    with pytest.raises(UsageError, match="line 2002"):
        load(text + "1,2,3,4\n")
    assert stepwell.project_names(folder) == []
    load(text + "1000,1\n")
    assert [step for step, _ in rows()] == list(range(1001))


def test_hparams_are_read_as_data_and_never_run():
    Path("hparams.yaml").write_text(
        "size: !!python/tuple [1, 2]\nact: !!python/name:torch.nn.ReLU ''\npassword: hunter22\n"
        "evil: !!python/object/apply:os.mkdir [made]\n"
    )
    load("step,x\n0,1\n")
    config = Project("p").run("run").config
    assert (config["size"], config["act"]) == ([1, 2], "torch.nn.ReLU")
    assert config["password"] != "hunter22"
    assert not os.path.exists("made")


def test_hparams_whose_aliases_stand_for_gigabytes_are_skipped():
    levels = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    Path("hparams.yaml").write_text("a0: &a0 x\n" + "".join(levels))
    assert "aliases written out" in load("step,x\n0,1\n").notes[0]
    assert rows() == [(0, {"x": 1})]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.floats(), st.none() | st.integers(-(10**15), 10**15)), min_size=1),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (";", ".")]),
)
def test_numbers_that_pandas_writes_come_back_exactly(pairs, style):
    floats, integers = zip((0.5, 1), *pairs, strict=True)
    frame = pandas.DataFrame({"f": floats, "i": pandas.array(integers, "Int64")})
    place = tempfile.mkdtemp(dir=".")
    frame.to_csv(f"{place}/a.csv", sep=style[0], decimal=style[1], index_label="step")
    import_runs(f"{place}/a.csv", "p", dir=place)
    found = {row["step"]: row["metrics"] for row in contents(place)["metrics"]}
    for step, (number, integer) in enumerate(zip(floats, integers, strict=True)):
        expected = {"f": None if math.isnan(number) else number, "i": integer}
        assert repr(found.get(step, {})) == repr(
            {k: v for k, v in expected.items() if v is not None}
        )
    shutil.rmtree(place)


def test_a_deleted_run_stays_deleted_unless_restored():
    load("step,x\n0,1\n")
    Project("p").delete_run("run")
    assert "--restore" in imported("run.csv").notes[0]
    assert names() == []
    imported("run.csv", restore=True)
    load("step,x\n0,1\n1,2\n")
    assert [(run.status, run.row_count) for run in Project("p").runs()] == [("finished", 2)]


def test_a_long_run_that_the_disk_cannot_hold_is_refused_whole(monkeypatch, folder):
    monkeypatch.setattr("stepwell.transfer.intake._ONE_TRANSACTION", 0)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
        with pytest.raises(stepwell.StoreError, match="free space"):
            load("step,x\n0,1\n")
    assert stepwell.project_names(folder) == []
    assert load("step,x\n0,1\n").added["metrics"] == 1
