"""Runs real child processes, and reads their results without going through Stepwell."""

import json
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import closing


def start(source, *arguments, prefix=(), **options):
    """Start `source` as a script in the current folder, with its output piped."""
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir=".", delete=False) as script:
        script.write(textwrap.dedent(source))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*prefix, sys.executable, script.name, *map(str, arguments)]
    return subprocess.Popen(command, text=True, **{**pipes, **options})


def wait(process, status=0):
    """The output of a started process, which must exit with `status` unless that is None."""
    try:
        stdout, stderr = process.communicate(timeout=240)
    finally:
        process.kill()
    assert status in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def python(source, *arguments, status=0, **options):
    return wait(start(source, *arguments, **options), status)


def skewed(seconds):
    """Code that puts a script's clock off, as on another machine. It must come first."""
    return (
        "import time; _true = time.time_ns\n"
        f"time.time_ns = lambda: _true() + {seconds * 10**9}\n"
        "time.time = lambda: time.time_ns() / 1e9\n"
    )


def cli(*arguments, status=0, **options):
    return python("from stepwell.cli import main; main()", *arguments, status=status, **options)


def sql(database, query, *arguments):
    with closing(sqlite3.connect(database, timeout=30)) as db, db:
        return db.execute(query, arguments).fetchall()


def stored_rows(database):
    """The (step, values) of every row, from a database that must be sound."""
    assert sql(database, "PRAGMA integrity_check") == [("ok",)]
    rows = sql(database, "SELECT step, metrics FROM metrics ORDER BY id")
    return [(step, json.loads(payload)) for step, payload in rows]


def eventually(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
