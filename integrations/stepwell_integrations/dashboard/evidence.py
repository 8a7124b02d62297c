"""What runs printed, which code they ran, and how long the live ones have been silent."""

from datetime import UTC, datetime
from itertools import permutations
from typing import Any

import stepwell

_LINES = 50_000  # of a run's output that a page is sent at once
_COMPARED_RUNS = 8  # an export holds each pair of runs, so only of the newest


def runs_with(snapshot: stepwell.ProjectSnapshot, kind: str) -> list[str]:
    """List the runs of which the snapshot holds such records. An export leaves them out."""
    rows = snapshot.rows("stepwell_records")
    found = {row["run_id"] for row in rows if row["kind"].partition(".")[0] == kind}
    return [run.id for run in snapshot.runs if run.id in found]


def output(
    project: stepwell.Project,
    run: str,
    after: int = 0,
    search: str | None = None,
    last: int = _LINES,
) -> dict[str, Any]:
    return project.console_page(run, after, search, min(last, _LINES))._asdict()


def outputs(snapshot: stepwell.ProjectSnapshot) -> list[dict[str, Any]]:
    return [{"run": run} for run in runs_with(snapshot, "console")]


def code(project: stepwell.Project, a: str, b: str) -> dict[str, Any]:
    found = project.diff(a, b)
    return {"files": found["code"], "notes": found["notes"]}


def code_versions(snapshot: stepwell.ProjectSnapshot) -> dict[str, int]:
    """Give the runs that have saved code a number, which they share if it is the same."""
    rows = snapshot.rows("stepwell_records", containing='"stepwell.code"')
    files = {r["run_id"]: str(r["payload"].get("file_path")) for r in rows if r["kind"] == "code"}
    numbers = {name: at for at, name in enumerate(dict.fromkeys(files.values()))}
    return {run.id: numbers[files[run.id]] for run in snapshot.runs if run.id in files}


def pairs(snapshot: stepwell.ProjectSnapshot) -> list[dict[str, Any]]:
    newest = list(code_versions(snapshot))[-_COMPARED_RUNS:]
    return [{"a": a, "b": b} for a, b in permutations(newest, 2)]


def silences(snapshot: stepwell.ProjectSnapshot) -> dict[str, float]:
    """Count the seconds since each live run's last row, by a clock that is not the viewer's."""
    live = [run.id for run in snapshot.runs if run.status is stepwell.Status.RUNNING]
    times = stepwell.Project(snapshot.name, snapshot.dir).last_row_times(live)
    now = datetime.now(UTC).timestamp()
    return {run: now - datetime.fromisoformat(at).timestamp() for run, at in times.items() if at}
