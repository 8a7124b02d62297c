"""The list of a folder's projects, each with its live and failed runs."""

import os
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

import stepwell

_READING_SECONDS = 0.4  # for one request. The page asks again for the projects that were left
_SETTLED_SECONDS = 3.0  # a coarse clock can hide a write that follows another at once
_NAMED_RUNS = 3


class _Seen(NamedTuple):
    files: list[tuple[int, int]]
    is_final: bool  # whether only a change to the files can change the facts
    at: float
    facts: dict[str, Any]


class Overview:
    """Reads a project again only if its files have changed, or a run of it was live."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: dict[str, _Seen] = {}

    def reply(self, request: Request) -> Response:
        listed = self.projects(request.app.state.settings.folder)
        return JSONResponse(listed, headers={"Cache-Control": "no-store"})

    def projects(self, folder: Path) -> list[dict[str, Any]]:
        """List what `Entry` in Projects.tsx describes, the one last written first."""
        files = {name: _files(folder, name) for name in stepwell.project_names(folder)}
        written = {name: max(at for at, _ in own) / 1e9 for name, own in files.items()}
        names = sorted(files, key=written.__getitem__, reverse=True)
        with self._lock:
            self._seen = seen = {name: each for name, each in self._seen.items() if name in files}
            stale = [n for n in names if n not in seen or seen[n][:2] != (files[n], True)]
            deadline = time.monotonic() + _READING_SECONDS
            for name in sorted(stale, key=lambda name: seen[name].at if name in seen else 0):
                is_settled = abs(time.time() - written[name]) > _SETTLED_SECONDS
                facts = _facts(folder, name)
                is_final = is_settled and not facts.get("running") and "error" not in facts
                seen[name] = _Seen(files[name], is_final, time.monotonic(), facts)
                if time.monotonic() > deadline:
                    break
            return [
                {"name": n, "written": written[n], "facts": seen[n].facts if n in seen else None}
                for n in names
            ]


def _facts(folder: Path, name: str) -> dict[str, Any]:
    try:
        with stepwell.Project(name, folder).snapshot() as snapshot:
            runs = snapshot.runs
    except (stepwell.StepwellError, OSError) as error:
        return {"error": str(error)}
    statuses = [run.status for run in runs]
    counts = Counter(statuses)

    def newest(*wanted: str) -> list[tuple[str, str]]:
        found = [run for run, status in zip(runs, statuses, strict=True) if status in wanted]
        return [(run.id, run.name) for run in reversed(found[-_NAMED_RUNS:])]

    return {
        "runs": len(runs),
        **{status: counts[stepwell.Status(status)] for status in ("running", "failed", "crashed")},
        "live": newest("running"),
        "dead": newest("failed", "crashed"),
    }


def _files(folder: Path, name: str) -> list[tuple[int, int]]:
    """Give the time and size of what holds a project. Merely reading makes an empty log."""
    found = [(0, 0)]
    for path in (f"{folder}/{name}.db", f"{folder}/{name}.db-wal", f"{folder}/journals/{name}"):
        try:
            facts = os.stat(path)
        except OSError:
            continue
        if facts.st_size or not path.endswith("-wal"):
            found.append((facts.st_mtime_ns, facts.st_size))
    return found
