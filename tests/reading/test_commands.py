import csv
import io
import math
import os
import pty
import signal
import statistics

import click
import pytest

import stepwell
from tests.programs import cli, start, wait

TOP = "top -p sweep --metric val/loss"
CHECK = "check -p sweep --json"


def test_top_shows_status_trend_and_the_settings_that_differ(sweep, command):
    header, *lines = (line.split("\t") for line in command(f"{TOP} --tag sweep").splitlines())
    assert header == ["rank", "run", "status", "val/loss", "step", "trend", "opt/lr", "seed"]
    assert lines[0] == ["1", "lr1.0-s1", "finished", "0.15", "2", "█▄▁", "1.0", "1"]
    assert lines[-1] == ["", "lr1.0-s0", "diverged", "nan", "2", "█▁×", "1.0", "0"]


def test_top_takes_a_goal_a_limit_and_filters(sweep, command):
    def ranked(options):
        return [line["run"] for line in command(f"{TOP} --json {options}")["runs"]]

    assert ranked("--goal max -n 2") == ["oom", "lr0.01-s1"]
    assert ranked("--config opt/lr=1e-1") == ["lr0.1-s0", "lr0.1-s1"]
    assert ranked("--status diverged") == ["lr1.0-s0"]
    with pytest.raises(stepwell.NotFoundError, match="'val/loss'"):
        command("top -p sweep --metric val/los")


@pytest.mark.parametrize("key", ["opt/lr", "group", "opt/lr,model"])
def test_top_averages_seeds(sweep, command, key):
    best, _, worst = command(f"{TOP} --tag sweep --group-by {key} --json")["groups"]
    assert (best["value"], best["std"]) == pytest.approx((0.3, statistics.stdev([0.2, 0.4])))
    assert (worst["rank"], worst["value"], worst["diverged"], worst["runs"]) == (None, "NaN", 1, 2)


def test_compare(sweep, command):
    lines = command("compare lr0.1-s0 lr1.0-s0 -p sweep").splitlines()
    assert "run\tstatus\tfinished\tfinished, diverged\t" in lines
    assert [line for line in lines if line.startswith("config")] == ["config\topt/lr\t0.1\t1.0\t"]
    assert "metric\tval/acc\t0.8\t0.99\t+0.19" in lines
    three = command("compare lr0.1-s0 lr1.0-s0 empty -p sweep --all --json")
    assert three["metrics"]["val/loss"] == [0.2, "NaN", None]
    assert three["config"]["model"] == ["mlp", "mlp", None]


@pytest.mark.parametrize(
    ("options", "failed"),
    [
        ("-r lr0.1-s0 -m val/loss --max 0.2 --min 0.1", []),
        ("-r lr0.1-s0 -m val/loss --max 0.15", ["max"]),
        ("-r lr0.1-s0 -m val/loss --max 0.15 --value best", []),
        ("-r lr0.1-s0 -m val/acc --min 0.9", ["min"]),
        ("-r lr0.1-s0 -m val/loss --baseline lr0.1-s1", []),
        ("-r lr0.1-s1 -m val/loss --baseline lr0.1-s0", ["baseline"]),
        ("-r lr0.1-s1 -m val/loss --baseline lr0.1-s0 --tolerance 0.2", []),
        ("-r lr0.1-s1 -m val/acc --baseline lr0.1-s0 --tolerance 25%", []),
        ("-r lr0.1-s1 -m val/acc --baseline lr0.1-s0 --tolerance 24%", ["baseline"]),
        ("-r lr1.0-s0 -m val/loss --max 9 --value best", ["run is finite", "max"]),
        ("-r lr1.0-s0 -m val/acc", ["run is finite"]),
        ("-r lr0.1-s0 -m val/loss --baseline lr1.0-s0", ["baseline is finite", "baseline"]),
        ("-r lr0.1-s0 -m val/loss --baseline empty", ["baseline has it"]),
        ("-r lr0.1-s0 -m absent --max 9", ["run has it"]),
        ("-r oom -m val/loss --max 9", ["run finished"]),
        ("-m val/loss", ["run has it"]),
    ],
)
def test_check(sweep, command, options, failed):
    result = command(f"{CHECK} {options}")
    assert [each["check"] for each in result["checks"] if not each["passed"]] == failed
    assert result["passed"] == (not failed)


@pytest.mark.parametrize(
    "options", ["-m x --baseline oom", "-m val/loss --tolerance 1", "-m val/loss --max nan"]
)
def test_check_refuses_what_it_cannot_judge(sweep, command, options):
    with pytest.raises(click.UsageError):
        command(f"{CHECK} {options}")


def test_check_sets_the_exit_status_and_fails_a_live_run():
    with stepwell.init("p", auto_log_cpu=False) as run:
        run.log({"loss": 1.0})
        run.flush()
        assert "FAILED\trun finished" in cli("check", "-p", "p", "-m", "loss", status=1).stdout
    cli("check", "-p", "p", "-m", "loss", "--max", "1", status=0)


def test_watch_prints_one_screen_into_a_pipe(sweep, command):
    screen = command("watch -p sweep -r lr1.0-s0 -r oom")
    for text in ("finished, diverged", "out of memory", "val/loss is nan", "val/acc", "×"):
        assert text in screen
    assert any("\u2800" < character <= "\u28ff" for character in screen)
    assert "no numbers yet" in command("watch -p sweep -r empty -m val/loss")


def test_watch_follows_a_live_run_until_ctrl_c():
    def wait_for(text):
        seen = b""
        while text.encode() not in seen:
            seen += os.read(ours, 65536)

    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    source = """
        from stepwell.cli import main
        main()
    """
    with stepwell.init("p", "live", auto_log_cpu=False) as run:
        run.log({"loss": 0.75})
        run.flush()
        arguments = ("watch", "-p", "p", "--interval", "0.1")
        process = start(source, *arguments, stdout=theirs, env=environment)
        os.close(theirs)
        wait_for("running")
        run.log({"loss": 0.125})
        wait_for("0.125")
        run.alert("Plateau")
        wait_for("Plateau")
    wait_for("finished")
    process.send_signal(signal.SIGINT)
    wait_for("\x1b[?1049l")  # the screen is given back
    wait(process)
    os.close(ours)


def test_aggregates_over_scalars_are_not_fooled_by_nan():
    with stepwell.init("p", "r", auto_log_cpu=False) as run:
        for loss in (1.0, 2, 6.0, math.nan):
            run.log({"loss": loss, "note": "x", "flag": True, "list": [1, {"a": 2}]})
        run.log({"a.b": {'c"d': {"e[0]": -math.inf}}})
    project = stepwell.Project("p")
    aggregates = "avg(value), min(value), median(value), stddev(value), count(*) - count(value)"
    [row] = project.query(f"SELECT {aggregates} FROM scalars WHERE key = 'loss'").to_pylist()
    assert list(row.values()) == pytest.approx([3, 1, 2, statistics.stdev([1, 2, 6]), 1])
    [other] = project.query("SELECT * FROM scalars WHERE key != 'loss'").to_pylist()
    assert list(other) == ["run_id", "run_name", "key", "step", "timestamp", "value"]
    assert (other["key"], other["step"], other["value"]) == ('a.b/c"d/e[0]', 4, -math.inf)
    few = project.query("SELECT stddev(value) AS s, median(value) AS m FROM scalars WHERE step = 3")
    assert few.to_pylist() == [{"s": None, "m": None}]


def test_csv_quotes_text_and_defuses_formulas(sweep, command):
    query = """SELECT 'a,"é"' || char(10) AS "=name", -1.5, NULL, '=1+1', ' @x', '-2'"""
    header, row = csv.reader(io.StringIO(command("query project -p sweep --csv --sql", query)))
    assert (header[0], row) == ("'=name", ['a,"é"\n', "-1.5", "", "'=1+1", "' @x", "-2"])


def test_check_fails_a_stopped_run_and_says_why(command):
    run = stepwell.init("p", "trial", auto_log_cpu=False)
    run.log({"loss": 1.0})
    run.finish(stopped="pruned")
    [failed] = (c for c in command("check -p p -m loss --json")["checks"] if not c["passed"])
    assert failed["detail"] == "trial: stopped (pruned)"
    assert command("top -p p -m loss --status stopped --json")["runs"][0]["status"] == "stopped"


def test_a_repeated_setting_matches_any_of_its_values(sweep, command):
    line = "list runs -p sweep --config opt.lr=0.1 --config opt.lr=1 --config seed=0 --json"
    assert sorted(command(line)["runs"]) == ["lr0.1-s0", "lr1.0-s0"]


def test_a_narrow_terminal_folds_headers_and_no_number(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    columns = ["rank", "status", "validation/reward", "std", "low", "high", "counted", "diverged"]
    row = [1, "finished", -0.23817, 0.012345, -0.25678, -0.21956, 3, 0, 0.001, 128]
    stepwell.print_table([*columns, "optimizer.lr", "batch_size"], [row])
    assert capsys.readouterr().out.splitlines()[-1].split() == list(map(str, row))
