"""MLflow's local SQLite store."""

import ast
import math
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.clock import iso_times

Row = tuple[int, int, dict[str, float]]  # its time in milliseconds, step and values

_STATUSES = {"FINISHED": "finished", "FAILED": "failed", "KILLED": "crashed"}
_SYSTEM = "system/"


def read(source: Path, intake: stepwell.Intake, experiment: str | None = None) -> None:
    for file in finding.chosen_files("mlflow", source):
        try:
            with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as db:
                _read_store(db, intake, experiment)
        except sqlite3.Error as error:
            raise stepwell.UsageError(f"Cannot read {file} as an MLflow store: {error}.") from error


def _read_store(db: sqlite3.Connection, intake: stepwell.Intake, experiment: str | None) -> None:
    names = [name for (name,) in db.execute("SELECT name FROM experiments")]
    if experiment not in (None, *names):
        raise stepwell.NotFoundError(
            f"No experiment {experiment!r}. There are: {', '.join(names)}."
        )
    runs = db.execute(
        """SELECT 'deleted' IN (r.lifecycle_stage, e.lifecycle_stage), run_uuid, r.name, e.name,
            status, coalesce(start_time, 0), end_time
        FROM runs r JOIN experiments e USING (experiment_id)
        WHERE e.name = coalesce(?, e.name) ORDER BY start_time""",
        [experiment],
    ).fetchall()
    for number, (is_deleted, *run) in enumerate(runs):
        intake.progress("runs", number / len(runs))
        if not is_deleted:
            _add_run(db, intake, *run)
    if deleted := sum(run[0] for run in runs):
        intake.note(f"Skipped {deleted:,} run(s) that were deleted in MLflow.")
    intake.note("MLflow's artifacts, models and traces are not imported.")


def _add_run(
    db: sqlite3.Connection,
    intake: stepwell.Intake,
    run_id: str,
    name: str | None,
    experiment: str,
    status: str,
    start: int,
    end: int | None,
) -> None:
    tags, params = (
        dict(db.execute(f"SELECT key, value FROM {table} WHERE run_uuid = ?", [run_id]))
        for table in ("tags", "params")
    )
    with intake.run(
        run_id,
        name or tags.get("mlflow.runName") or run_id[:8],
        config={key: _typed(text) for key, text in params.items()},
        group=None if experiment == "Default" else experiment,
        tags=[f"{k}={v}" if v else k for k, v in tags.items() if not k.startswith("mlflow.")],
        parent_id=tags.get("mlflow.parentRunId"),
    ) as run:
        for is_system in (False, True):
            rows = _rows(db, run_id, is_system)
            while batch := list(islice(rows, 8000)):
                millis, steps, values = zip(*batch, strict=True)
                times = iso_times([each / 1000 for each in millis])
                if is_system:
                    run.add_system_rows(times, values)
                else:
                    run.add_rows(steps, times, values)
        ended = end / 1000 if end else None
        provenance = {key: value for key, value in tags.items() if key.startswith("mlflow.")}
        state = _STATUSES.get(status, "running")
        run.add_attempt(run_id, state, start / 1000, finished_at=ended, provenance=provenance)


def _rows(db: sqlite3.Connection, run_id: str, is_system: bool) -> Iterator[Row]:
    """MLflow has a row for each value. Those of one time and step were logged together."""
    row: Row | None = None
    for time, step, key, value, is_nan in db.execute(
        f"""SELECT timestamp, step, substr(key, ?), value, is_nan FROM metrics
        WHERE run_uuid = ? AND (key GLOB '{_SYSTEM}*') = ? ORDER BY timestamp, step, key""",
        [len(_SYSTEM) * is_system + 1, run_id, is_system],
    ):
        if row is None or row[0] != time or row[1] != step or key in row[2]:
            yield from filter(None, [row])
            row = (time, step, {})
        if abs(value) == sys.float_info.max:  # how it stores an infinity
            value *= math.inf
        row[2][key] = math.nan if is_nan else value
    yield from filter(None, [row])


def _typed(text: str) -> Any:
    """MLflow keeps `str(value)`. The value comes back if it would be written the same again."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if str(value := ast.literal_eval(text)) == text:
            return value
    return text
