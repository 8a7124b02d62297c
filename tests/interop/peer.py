"""Runs the real Trackio, in its own environment and offline."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

from click.testing import CliRunner

from stepwell.cli.root import root

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-peer" / "bin" / "python"
_START = """
import contextlib, io, json, sys
from pathlib import Path
import trackio, trackio.cli
from trackio.sqlite_storage import SQLiteStorage as storage

def ask(command):
    sys.argv[1:] = [*command.split(), "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        trackio.cli.main()
    return json.loads(output.getvalue(), parse_constant=str)

result = None
"""


def environment(folder):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "TRACKIO_"))}
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    places = {"TRACKIO_DIR": folder, "HF_HOME": folder.parent / "hf", "PYTHONPATH": ROOT}
    return kept | offline | places


def trackio(folder, source):
    """What `source` leaves in `result`. It can `ask` Trackio's command line."""
    script = f"{_START}{textwrap.dedent(source)}\nprint(json.dumps(result))"
    done = subprocess.run(
        [PYTHON, "-c", script],
        env=environment(folder),
        cwd=folder.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def stepwell_says(folder, command, *more):
    arguments = [*command.split(), *more, "--dir", str(folder)]
    result = CliRunner().invoke(root, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def ask(folder, command):
    return json.loads(stepwell_says(folder, command, "--json"))
