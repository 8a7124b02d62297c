import json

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
