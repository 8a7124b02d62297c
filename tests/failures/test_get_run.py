import json

import numpy as np
import pytest

import stepwell
from tests.failures.terminals import Terminal
from tests.failures.test_trouble import STEPWELL
from tests.programs import cli
from tests.servers import serve


def test_notes_parent_and_fork_step_are_shown_here_and_through_a_server(folder):
    with stepwell.init("p", "base") as base:
        base.log({"loss": 1.0})
    stepwell.init("p", "r", fork_from=("base", 0), notes="lower lr\nsee\x1b[2J chat").finish()
    with serve(folder) as server:
        for place in ((), ("--space", server.url)):
            asked = ("get", "run", "-p", "p", "-r", "r", *place)
            shown = "notes\tlower lr\n\tsee\\x1b[2J chat\n"
            shown += f"parent\tbase\nparent_id\t{base.id}\nfork_step\t0\n"
            assert shown in cli(*asked).stdout
            found = json.loads(cli(*asked, "--json").stdout)
            assert (found["parent"], found["fork_step"]) == ("base", 0)
            assert found["notes"] == "lower lr\nsee\x1b[2J chat"


def test_a_run_whose_parent_is_gone_is_shown():
    stepwell.init("p", "sweep").finish()
    stepwell.init("p", "r", parent="sweep").finish()
    stepwell.Project("p").delete_run("sweep")
    assert json.loads(cli("get", "run", "-p", "p", "-r", "r", "--json").stdout)["parent"] is None


def test_a_traceback_is_shown_in_lines():
    with pytest.raises(KeyError), stepwell.init("p", "r"):
        raise KeyError("lr")
    shown = cli("get", "run", "-p", "p", "-r", "r").stdout
    assert "error\tTraceback (most recent call last):\n\t  File " in shown
    assert shown.endswith("\n\tKeyError: 'lr'\n")
    assert len(cli("list", "alerts", "-p", "p").stdout.splitlines()) == 2  # a pipe gets records
    terminal = Terminal(STEPWELL, "list", "alerts", "-p", "p")
    drawn = terminal.read_until()
    assert (terminal.process.wait(), b"Traceback" in drawn, b"\\" in drawn) == (0, True, False)


def test_rich_values_are_named_by_their_kind_and_json_has_their_fields():
    for name in "ab":
        with stepwell.init("p", name) as run:
            table = stepwell.Table(columns=["x"], data=[[n] for n in range(50)])
            sound = stepwell.Audio(np.zeros(80), sample_rate=8000)
            run.log({"t": table, "h": stepwell.Histogram([1, 2]), "s": sound})
            run.log({"own": {"_type": "mine", "values": 3}})
    lines = cli("get", "run", "-p", "p", "-r", "a").stdout.splitlines()
    assert {line.removeprefix("summary/") for line in lines if line.startswith("summary/")} == {
        *("t\t(table)", "h\t(histogram)", "s\t(audio)", "own/_type\tmine", "own/values\t3")
    }
    compared = cli("compare", "a", "b", "-p", "p").stdout
    assert ("metric\tt\t(table)\t(table)" in compared, "trackio" in compared) == (True, False)
    found = json.loads(cli("compare", "a", "b", "-p", "p", "--json").stdout)
    assert found["metrics"]["t/_type"] == ["trackio.table"] * 2


def test_compare_says_which_values_are_not_the_last():
    for name in "ab":
        with stepwell.init("p", name) as run:
            run.define_metric("val/*", summary="max")
            for value in (0.9, 0.5):
                run.log({"val/acc": value, "val/f1": value, "loss": value})
            run.summary["val/f1"] = 0.7
    done = cli("compare", "a", "b", "-p", "p")
    assert "metric\tval/acc\t0.9\t0.9" in done.stdout
    assert done.stderr.endswith("in place of the last value: max 'val/acc'.\n")


def test_an_error_of_one_line_is_shown_once():
    stepwell.init("p", "r").finish(stopped="pruned")
    assert cli("get", "run", "-p", "p", "-r", "r").stdout.count("pruned") == 1
