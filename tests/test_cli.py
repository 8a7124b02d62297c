import json
import math
import os
import pty
import re
import subprocess
import sys
from datetime import datetime, timedelta

import pyarrow.parquet as pq
import pytest

import stepwell
from tests.programs import cli

RUN = ("--project", "mnist", "--run", "base")


@pytest.fixture
def run():
    with stepwell.init("mnist", "base", {"lr": 0.1, "big": 10**30}, auto_log_cpu=False) as run:
        for step in range(30):
            run.log({"loss": 1 / (step + 1) if step < 29 else math.nan, "eval": {"f1": step}})
        run.log_system({"fan": 3})
        run.alert("[bold]Done\x1b[2J", "line\nbreak", "info")
    return run


def as_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout, parse_constant=pytest.fail)


def on_a_terminal(*arguments, width=200):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "stepwell", *arguments]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": str(width), "TZ": "EAST-9"}
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    output = b""
    with pytest.raises(OSError, match="Input/output"):  # noqa: PT012 - how a terminal ends
        while True:
            output += os.read(ours, 4096)
    assert process.wait() == 0
    return output.decode()


def test_listing(run):
    assert as_json("list", "projects") == {"projects": ["mnist"]}
    assert cli("list", "projects").stdout == "mnist\n"
    runs = as_json("list", "runs", "--project", "mnist")
    assert (runs["runs"], runs["details"][0]["status"]) == (["base"], "finished")
    names = {"project": "mnist", "run": "base"}
    assert as_json("list", "metrics", *RUN) == {**names, "metrics": ["eval/f1", "loss"]}
    assert as_json("list", "system-metrics", *RUN) == {**names, "system_metrics": ["fan"]}
    [alert] = as_json("list", "alerts", *RUN, "--level", "info")["alerts"]
    assert (alert["run"], alert["text"], alert["step"]) == ("base", "line\nbreak", 29)
    assert as_json("get", "alerts", *RUN, "--since", alert["timestamp"])["alerts"] == []
    assert len(as_json("get", "alerts", *RUN, "--since", "2020-01-01")["alerts"]) == 2


def test_getting(run):
    project = as_json("get", "project", "--project", "mnist")
    assert (project["num_runs"], project["last_activity"]) == (1, 29)
    assert project["runs"][0]["id"] == run.id
    found = as_json("get", "run", *RUN)
    assert (found["run_id"], found["num_logs"], found["last_step"]) == (run.id, 30, 29)
    assert found["config"] == {"lr": 0.1, "big": 10**30}
    assert found["summary"] == {"loss": "NaN", "eval/f1": 29}
    values = as_json("get", "metric", *RUN, "--metric", "loss")["values"]
    assert [(v["step"], v["value"]) for v in values[::29]] == [(0, 1.0), (29, "NaN")]
    near = as_json("get", "metric", *RUN, "--metric", "eval/f1", "--around", 5, "--window", 1)
    assert [point["value"] for point in near["values"]] == [4, 5, 6]
    snapshot = as_json("get", "snapshot", *RUN, "--step", 1)
    assert {k: v[0]["value"] for k, v in snapshot["metrics"].items()} == {"loss": 0.5, "eval/f1": 1}
    assert as_json("get", "snapshot", *RUN, "--at-time", "2020-01-01T00:00")["metrics"] == {}
    assert as_json("get", "system-metric", *RUN)["system_metrics"][0]["fan"] == 3


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("list runs --project mnsit", "Did you mean 'mnist'?"),
        ("export --project MNIST --to out", "Did you mean 'mnist'?"),
        ("query project --project ../mnist --sql x", "Did you mean 'mnist'?"),
        ("get run --project mnist --run bse", "Did you mean 'base'?"),
        ("get metric --project mnist --run base --metric los", "Did you mean 'loss'?"),
        ("get metric --project mnist --run base --metric eval", "Did you mean 'eval/f1'?"),
        ("export --project mnist --to out --format parket", "Did you mean 'parquet'?"),
        ("list alerts --project mnist --since yesterday", "--since"),
        ("list runs", "--project"),
        ("query --project mnist --sql x", "First choose one of lake, project."),
        ("list runs --project mnist --dir nowhere", "There are no projects yet."),
    ],
)
def test_a_mistake_gets_one_line_and_creates_nothing(run, tmp_path, arguments, expected):
    def files():
        kept = (path for path in tmp_path.rglob("*") if "cache" not in path.parts)
        return {path for path in kept if path.suffix not in (".py", ".db-wal", ".db-shm")}

    before = files()
    done = cli(*arguments.split(), status=None)
    assert done.returncode in (1, 2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert expected in done.stderr
    assert files() == before


def test_text_stays_text_in_a_pipe_and_on_a_terminal(run):
    assert "[bold]Done\\x1b[2J\tline\\x0abreak\n" in cli("list", "alerts", *RUN).stdout
    drawn = on_a_terminal("list", "alerts", *RUN)
    assert "─" in drawn
    assert "[bold]Done\\x1b[2J" in drawn


def test_an_export_shows_progress_on_a_terminal_only(run):
    assert cli("export", "--project", "mnist", "--to", "out").stderr == ""
    assert pq.read_table("out/mnist.parquet").num_rows == 30
    assert "%" in on_a_terminal("export", "--project", "mnist", "--to", "out")


def test_dir_goes_before_or_after_the_command(tmp_path):
    stepwell.init("elsewhere", dir="other").finish()
    assert cli("--dir", "other", "list", "projects").stdout == "elsewhere\n"
    assert cli("list", "projects", "--dir", "other").stdout == "elsewhere\n"


def test_an_empty_folder_points_to_trackios(tmp_path):
    stepwell.init("theirs", dir=tmp_path / "hf" / "trackio").finish()
    assert f"Trackio has projects in {tmp_path}/hf/trackio" in cli("list", "projects").stderr


def test_tables_fit_a_narrow_terminal():
    for number in (1, 2):
        config = {f"optimizer/long_setting_{n}": number for n in range(5)}
        with stepwell.init("p", name=f"run{number}", config=config) as run:
            run.log({"loss": number})
    stepwell.init("p", name="other", config={"unrelated": 1}).finish()
    assert list(as_json("top", "-p", "p", "-m", "loss")["runs"][0]["config"]) == list(config)
    board = on_a_terminal("top", "-p", "p", "-m", "loss", width=80)
    assert ("optimizer/long_setting_0" in board, "not shown: 4" in board) == (True, True)
    started = datetime.fromisoformat(stepwell.Project("p").run("run2").created_at)
    line = f"run2 +finished +{started + timedelta(hours=9):%Y-%m-%d %H:%M} +{run.id}"
    assert re.search(line, on_a_terminal("list", "runs", "-p", "p", width=80))


def test_a_narrow_terminal_keeps_names_whole_and_ids_that_tell_runs_apart():
    with pytest.raises(KeyError), stepwell.init("p", "lively-cascade-8242") as first:
        raise KeyError("lr")
    shown = on_a_terminal("list", "runs", "-p", "p", width=80)
    assert re.search("lively-cascade-8242 +failed .* KeyError: 'lr'", shown)
    assert first.id[:8] not in shown
    assert first.id in on_a_terminal("list", "runs", "-p", "p")
    stepwell.init("p", first.name).finish()
    assert first.id[:8] in on_a_terminal("list", "runs", "-p", "p", width=80)


def test_run_takes_a_data_folder_like_the_other_commands():
    job = "import os, stepwell; os.chdir('/'); stepwell.init('p', 'r'); os._exit(3)"
    cli("run", "--dir", "elsewhere", "--", sys.executable, "-c", job, status=3)
    assert "3" in stepwell.Project("p", "elsewhere").run("r").error


def test_a_mistake_is_never_an_empty_answer(folder):
    stepwell.init("p", config={"lr": 1}).finish()
    assert (
        "Did you mean 'lr'" in cli("list", "runs", "-p", "p", "--config", "lrr=1", status=1).stderr
    )
    assert "match none of the 1" in cli("list", "runs", "-p", "p", "--config", "lr=2").stderr
    assert "is a file" in cli("list", "projects", "--dir", folder / "p.db", status=2).stderr
    assert "The data folder has 'p'." in cli("list", "runs", status=2).stderr
    with pytest.raises(stepwell.QueryError, match="FROM scalars"):
        stepwell.Project("p").query("SELECT loss FROM metrics")
