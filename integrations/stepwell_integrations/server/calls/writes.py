"""The calls that bring rows, alerts and the state of runs."""

import json
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import stepwell
from stepwell import IncomingRun, Intake
from stepwell.plugin_api.records import Records
from stepwell_integrations.protocol.calls import RecordColumns

_LOCKS = [threading.Lock() for _ in range(64)]


@contextmanager
def intake_for(folder: Path, project: str) -> Iterator[Intake]:
    """Threads queue here for a project, instead of polling its lock file."""
    with Intake(project, folder) as intake:
        yield intake
        with _LOCKS[hash(project) % len(_LOCKS)]:
            intake.flush()


def stepwell_apply(
    folder: Path, project: str, run: str, run_id: str, records: Sequence[RecordColumns] = ()
) -> None:
    """Apply a run's records, all or none."""
    with intake_for(folder, project) as intake:
        if records:
            with intake.run(run_id, run, live=True) as incoming:
                for columns in records:
                    incoming.add_records(**columns)
            for changes in _of_the_project(records):  # they hold even if the run was deleted here
                intake.add_changes(changes)


def _of_the_project(records: Sequence[RecordColumns]) -> Iterator[Records]:
    """Find the stamped changes, such as of saved views, that only travel with the run."""
    for columns in (each for each in records if each["kind"] == "change"):
        for log_id, step, at, text in zip(
            columns["ids"],
            columns["steps"],
            columns["timestamps"],
            columns["payloads"],
            strict=True,
        ):
            change = json.loads(text) if isinstance(text, str) else text
            if log_id and change.get("project_wide") and change.get("clock") is not None:
                yield Records("change", [log_id], [step], [at], [text])


def stepwell_sees(folder: Path, name: str) -> bool:
    """Whether a file that the client has just made in its data folder is in ours too."""
    return bool(re.fullmatch(r"\.probe-\w{1,32}", name)) and (folder / name).exists()


def bulk_log(folder: Path, logs: list[dict[str, Any]]) -> None:
    def add(incoming: IncomingRun, project: str, entries: list[dict[str, Any]]) -> None:
        steps: list[Any] = [entry.get("step") for entry in entries]
        if None in steps:
            steps = _numbered(steps, _last_step(folder, project, incoming.id))
        incoming.add_rows(steps, *_entry_columns(entries))

    _by_run(folder, logs, add)


def log(
    folder: Path,
    project: str,
    run: str,
    metrics: dict[str, Any],
    step: int | None,
    run_id: Any = None,
) -> None:
    entry = {"project": project, "run": run, "run_id": run_id, "metrics": metrics, "step": step}
    bulk_log(folder, [entry])


def bulk_log_system(folder: Path, logs: list[dict[str, Any]]) -> None:
    _by_run(folder, logs, lambda run, _, entries: run.add_system_rows(*_entry_columns(entries)))


def bulk_alert(folder: Path, alerts: list[dict[str, Any]]) -> None:
    def add(incoming: IncomingRun, project: str, entries: list[dict[str, Any]]) -> None:
        for entry in entries:
            optional = {name: entry.get(name) for name in ("text", "step", "timestamp")}
            level, id = entry.get("level", "warn"), entry.get("alert_id")
            incoming.add_alert(entry["title"], level=level, id=id, **optional)

    _by_run(folder, alerts, add)


def _by_run(folder: Path, entries: list[dict[str, Any]], add: Callable[..., None]) -> None:
    """A run without an id is known by its name, and its first config replaces the stored one."""
    grouped: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        grouped[entry["project"]][entry.get("run_id") or entry["run"]].append(entry)
    for project, runs in grouped.items():
        with intake_for(folder, project) as intake:
            for run_id, own in runs.items():
                config = next((entry["config"] for entry in own if entry.get("config")), None)
                with intake.run(run_id, own[0]["run"], config=config, replace=True) as incoming:
                    add(incoming, project, own)


def _entry_columns(entries: list[dict[str, Any]]) -> tuple[list[Any], list[str], list[Any]]:
    """Trackio's client sends metrics without a time, so they get that of their arrival."""
    now = time.time()
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    return (
        [entry.get("timestamp") or now for entry in entries],
        [encode(entry["metrics"]) for entry in entries],
        [entry.get("log_id") for entry in entries],
    )


def _last_step(folder: Path, project: str, run_id: str) -> int:
    with suppress(stepwell.NotFoundError):
        if (last := stepwell.Project(project, folder).run(run_id).last_step) is not None:
            return last
    return -1


def _numbered(steps: list[Any], highest: int) -> list[Any]:
    numbered = []
    for step in steps:
        numbered.append(highest + 1 if step is None else step)
        highest = max(highest, numbered[-1])
    return numbered


def delete_run(folder: Path, project: str, run: Any = None, run_id: Any = None) -> bool:
    stepwell.Project(project, folder).delete_run(run_id or run)
    return True


def rename_run(
    folder: Path, project: str, old_name: str, new_name: str, run_id: Any = None
) -> bool:
    stepwell.Project(project, folder).rename_run(run_id or old_name, new_name)
    return True


def force_sync(folder: Path) -> bool:
    """Every reply already comes after the commit."""
    return True


CALLS = (
    *(stepwell_apply, stepwell_sees, bulk_log, log, bulk_log_system, bulk_alert),
    *(delete_run, rename_run, force_sync),
)
