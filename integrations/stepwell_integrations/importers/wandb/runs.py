"""Groups `.wandb` files into runs, by the id in each. A resumed run has several."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.clock import iso_times
from stepwell_integrations.importers.projects.merging import chosen_project
from stepwell_integrations.importers.skipping import Skipped
from stepwell_integrations.importers.wandb.attempts import Attempt, branch_step, seconds
from stepwell_integrations.importers.wandb.framing import read_records
from stepwell_integrations.importers.wandb.messages import Record

_OPENING_RECORDS = 1000

Log = tuple[Path, Any]  # a file, and its first run record


def read(source: Path, intake: stepwell.Intake, source_project: str | None = None) -> None:
    projects: dict[str, dict[str, list[Log]]] = defaultdict(lambda: defaultdict(list))
    for file, opening in sorted(_logs(source, intake), key=lambda log: seconds(log[1].start)):
        projects[opening.project or "uncategorized"][opening.id].append((file, opening))
    skipped = Skipped()
    for logs in projects[chosen_project(projects, source_project, intake.project, source)].values():
        with _begin(logs[0][1], intake) as run:
            for file, opening in logs:
                follows_another = opening.start != logs[0][1].start
                Attempt(file, opening, run, intake, skipped).read(follows_another)
    skipped.report(intake, source)


def _logs(source: Path, intake: stepwell.Intake) -> list[Log]:
    logs, faults = [], []
    for file in finding.chosen_files("wandb", source):
        try:
            logs.append((file, _opening(file)))
        except (stepwell.UsageError, OSError) as error:
            faults.append(str(error))
    if not logs:
        raise stepwell.UsageError(faults[0])
    for fault in faults:
        intake.note(f"Skipped a file. {fault}")
    return logs


def _opening(file: Path) -> Any:
    for data, _ in islice(read_records(file, lambda fault, offset: None), _OPENING_RECORDS):
        with suppress(DecodeError):
            if (run := Record.FromString(data).run).id:
                return run
    raise stepwell.UsageError(f"{file} names no run: it is empty, or its start is damaged.")


def _begin(opening: Any, intake: stepwell.Intake) -> stepwell.IncomingRun:
    is_fork = opening.branch.run not in ("", opening.id)
    return intake.run(
        opening.id,
        opening.name or opening.id,
        created_at=iso_times([seconds(opening.start)])[0],
        parent_id=opening.branch.run if is_fork else None,
        fork_step=branch_step(opening) if is_fork else None,
    )
