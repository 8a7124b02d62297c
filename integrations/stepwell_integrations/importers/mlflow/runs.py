"""Imports the runs of MLflow's stores."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.clock import iso_times
from stepwell_integrations.importers.mlflow import database, folders
from stepwell_integrations.importers.mlflow.stored import SYSTEM, Point, StoredRun
from stepwell_integrations.importers.skipping import Skipped

Row = tuple[int, int, dict[str, float]]  # its time in milliseconds, step and values

_STATUSES = {"FINISHED": "finished", "FAILED": "failed", "KILLED": "stopped"}


def read(source: Path, intake: stepwell.Intake, experiment: str | None = None) -> None:
    files, skipped = finding.chosen_files("mlflow", source), Skipped()
    with ExitStack() as stack:
        runs = list(folders.runs_in((file for file in files if file.suffix == ".yaml"), skipped))
        for file in (file for file in files if file.suffix != ".yaml"):
            runs += stack.enter_context(database.opened(file))
        runs = _chosen(runs, experiment)
        for number, run in enumerate(runs):
            intake.progress("runs", number / len(runs))
            if not run.is_deleted:
                _add_run(run, intake)
    if deleted := sum(run.is_deleted for run in runs):
        intake.note(f"Skipped {deleted:,} run(s) that were deleted in MLflow.")
    skipped.report(intake, source)
    intake.note("MLflow's artifacts, models and traces are not imported.")


def _chosen(runs: list[StoredRun], experiment: str | None) -> list[StoredRun]:
    """Keep an experiment's runs, oldest first. Of a folder and its migrated copy, the copy."""
    names = sorted({run.experiment for run in runs})
    if experiment not in (None, *names):
        raise stepwell.NotFoundError(
            f"No experiment {experiment!r} has runs. These do: {', '.join(names)}."
        )
    by_id = {run.id: run for run in runs if experiment in (None, run.experiment)}
    return sorted(by_id.values(), key=lambda run: run.start)


def _add_run(stored: StoredRun, intake: stepwell.Intake) -> None:
    tags = stored.tags
    with intake.run(
        stored.id,
        stored.name or tags.get("mlflow.runName") or stored.id[:8],
        config={key: _typed(text) for key, text in stored.params.items()},
        group=None if stored.experiment == "Default" else stored.experiment,
        tags=[f"{k}={v}" if v else k for k, v in tags.items() if not k.startswith("mlflow.")],
        parent_id=tags.get("mlflow.parentRunId"),
        notes=tags.get("mlflow.note.content"),
    ) as run:
        for is_system in (False, True):
            rows = _rows(stored.points(is_system))
            while batch := list(islice(rows, 8000)):
                millis, steps, values = zip(*batch, strict=True)
                times = iso_times([each / 1000 for each in millis])
                if is_system:
                    run.add_system_rows(times, values)
                else:
                    run.add_rows(steps, times, values)
        start, end = iso_times([stored.start / 1000, (stored.end or 0) / 1000])
        run.add_attempt(
            stored.id,
            _STATUSES.get(stored.status, "running"),
            start,
            finished_at=end if stored.end else None,
            error="killed" if stored.status == "KILLED" else None,
            provenance={key: value for key, value in tags.items() if key.startswith("mlflow.")},
        )


def _rows(points: Iterable[Point]) -> Iterator[Row]:
    """Gather the values of one time and step, which were logged together."""
    row: Row | None = None
    for time, step, key, value in points:
        key = key.removeprefix(SYSTEM)
        if row is None or row[0] != time or row[1] != step or key in row[2]:
            yield from filter(None, [row])
            row = (time, step, {})
        row[2][key] = value
    yield from filter(None, [row])


def _typed(text: str) -> Any:
    """MLflow keeps `str(value)`. The value comes back if it would be written the same again."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if str(value := ast.literal_eval(text)) == text:
            return value
    return text
