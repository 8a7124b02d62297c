"""Runs a viewer's SQL in a process of its own.

SQLite can be interrupted only between instructions, one of which may take hours, and its memory
limit holds for a whole process.
"""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from typing import Any

import stepwell

SECONDS = 10.0
_HEAP_BYTES = 512 << 20
_TOO_LARGE = f"The query needs over {_HEAP_BYTES >> 20} MB. Narrow it, or use `stepwell query`."
_AT_ONCE = threading.Semaphore(4)


def limited_query(
    project: stepwell.Project, sql: str, max_rows: int, max_bytes: int
) -> dict[str, Any]:
    """The `columns` and `rows`, and whether they were `cut` at one of the limits."""
    request = json.dumps([project.name, str(project.dir), sql, max_rows, max_bytes]).encode()
    try:
        with _AT_ONCE:
            done = subprocess.run(
                # -P: import nothing from the cwd
                [
                    sys.executable,
                    "-P",
                    "-X",
                    "utf8",
                    "-m",
                    __name__,
                    str(os.getpid()),
                    str(SECONDS),
                ],
                input=request,
                capture_output=True,
                timeout=SECONDS,
            )
    except subprocess.TimeoutExpired:
        raise stepwell.QueryError(
            f"The query took over {SECONDS:g} seconds. Narrow it, or use `stepwell query`."
        ) from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise stepwell.QueryError(cause or "The query was stopped by the system.")
    return dict(json.loads(done.stdout))


def _answer(name: str, folder: str, sql: str, max_rows: int, max_bytes: int) -> dict[str, Any]:
    _limit_memory()
    kept: list[tuple[Any, ...]] = []
    with stepwell.Project(name, folder).query_rows(sql) as (columns, rows):
        for row in rows:
            max_bytes -= sum(len(cell) if type(cell) is str else 8 for cell in row)
            if len(kept) == max_rows or max_bytes < 0:
                return {"columns": columns, "rows": kept, "cut": True}
            kept.append(row)
    return {"columns": columns, "rows": kept, "cut": False}


def _limit_memory() -> None:
    """Limit SQLite's heap. Before version 3.31 it cannot do that, so the process is watched."""
    with closing(sqlite3.connect(":memory:")) as db:
        if not db.execute(f"PRAGMA hard_heap_limit = {_HEAP_BYTES}").fetchone():
            threading.Thread(target=_watch_memory, daemon=True).start()


def _watch_memory() -> None:
    import psutil

    while psutil.Process().memory_info().rss < 2 * _HEAP_BYTES:
        time.sleep(0.02)
    print(_TOO_LARGE, file=sys.stderr, flush=True)
    os._exit(1)


def _end_with(server: int, seconds: float) -> None:
    """End this process once the server is gone, since a killed server cannot do that."""
    deadline = time.monotonic() + seconds + 1
    # Windows does not tell an orphan, so there the time limit ends it.
    while time.monotonic() < deadline and (os.name == "nt" or os.getppid() == server):
        time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(
        target=_end_with, args=[int(sys.argv[1]), float(sys.argv[2])], daemon=True
    ).start()
    try:
        print(json.dumps(_answer(*json.load(sys.stdin))))
    except MemoryError:
        sys.exit(_TOO_LARGE)
    except stepwell.StepwellError as error:
        sys.exit(stepwell.printable(str(error)))
