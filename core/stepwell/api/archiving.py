"""Sends runs to a lake, reads them back, and only then frees their space here."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stepwell.api.answers import Runs
from stepwell.api.importing import import_into
from stepwell.api.project import Project
from stepwell.features.housekeeping import compaction
from stepwell.features.housekeeping.project_files import project_folders, remove_folder
from stepwell.features.housekeeping.removals import Removal
from stepwell.kernel.errors import StepwellError, StoreError, UsageError
from stepwell.kernel.hooks.host import installed_plugins, provided
from stepwell.kernel.notices import notify
from stepwell.kernel.state.runs import StoredRun, row_count_and_last_step
from stepwell.kernel.storage.location import Location
from stepwell.reading.source import Reading, Source
from stepwell.terminal import progress_bar
from stepwell.transfer.archiving import comparing, freeing
from stepwell.transfer.intake import Intake

_BATCH_ROWS = 200_000  # read back together, which takes scratch space


class Archived(NamedTuple):
    runs: list[StoredRun]  # those that are freed, or would be
    rows: int
    removals: list[Removal]
    kept: list[tuple[StoredRun, str]]  # each with the reason
    faults: list[tuple[StoredRun, str]]  # kept, since the lake did not give them back


def archive(project: Project, to: str, runs: Runs = None, dry_run: bool = False) -> Archived:
    """Move runs that have ended, by default all, to a lake."""
    location = project._location
    _check_place(location, to)
    with project._source.open() as reading:
        chosen = {run.id: run for run in reading.find_all(runs)}
        rows = {i: row_count_and_last_step(reading.db, run)[0] for i, run in chosen.items()}
        kept = freeing.obstacles(location, reading.db, reading.all_runs, chosen)
        leaving = [run_id for run_id in chosen if run_id not in kept]
        removals = freeing.belongings(location, reading.db, set(leaving)).removals(location)
    faults: dict[str, str] = {}
    if leaving and not dry_run:
        verified, faults = _sent(project, to, leaving, rows)
        changed, removals = freeing.free(location, verified)
        kept |= changed
        remove_folder(location.cache)  # it holds the rows too
        removals += _shrunk(location)
    freed = [chosen[i] for i in leaving if i not in kept and i not in faults]
    staying = ([(chosen[i], reason) for i, reason in each.items()] for each in (kept, faults))
    return Archived(freed, sum(rows[run.id] for run in freed), removals, *staying)


def _shrunk(location: Location) -> list[Removal]:
    """The runs are archived by now, so a disk that is too full for this is no failure."""
    try:
        size = compaction.compact(location)
    except StoreError as error:
        notify(f"{error} Then run `stepwell gc`.")
        return []
    return [Removal("database", "space in the database", size)] if size else []


def _check_place(location: Location, to: str) -> None:
    place = Path(to).expanduser().resolve()
    if "://" not in to and any(
        place.is_relative_to(f.resolve()) for f in project_folders(location)
    ):
        raise UsageError(f"{to} is among the project's own files. Archive to another folder.")


def _sent(
    project: Project, to: str, run_ids: list[str], rows: dict[str, int]
) -> tuple[dict[str, str], dict[str, str]]:
    """Send and verify the runs. Those that fail get a second try, which replaces damaged files."""
    try:
        project.export(to, "partitioned", run_ids)
    except StoreError:
        _repair(project, to, run_ids)
    verified, faults = _verified(project._source, to, list(_batches(run_ids, rows)))
    if faults:
        _repair(project, to, list(faults))
        repaired, faults = _verified(project._source, to, list(_batches(list(faults), rows)))
        verified |= repaired
    return verified, faults


def _repair(project: Project, to: str, run_ids: list[str]) -> None:
    with project.snapshot(run_ids) as snapshot:
        provided(installed_plugins(), "exporters")["partitioned"](snapshot, to, force=True)


def _batches(run_ids: Sequence[str], rows: dict[str, int]) -> Iterator[list[str]]:
    batch, size = [], 0
    for run_id in run_ids:
        batch.append(run_id)
        if (size := size + rows[run_id]) >= _BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _verified(
    source: Source, to: str, batches: list[list[str]]
) -> tuple[dict[str, str], dict[str, str]]:
    """Give the witnesses of the runs that the lake gives back whole, and the others' faults."""
    verified: dict[str, str] = {}
    faults: dict[str, str] = {}
    with progress_bar() as report:
        for number, batch in enumerate(batches):
            report("verifying", number / len(batches))
            try:
                _compare(source, to, batch, verified, faults)
            except StepwellError as error:
                if len(batch) > 1:  # one damaged file must not hold up the other runs
                    batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                else:
                    faults[batch[0]] = str(error).rstrip(".")
    return verified, faults


def _compare(
    source: Source, to: str, run_ids: list[str], verified: dict[str, str], faults: dict[str, str]
) -> None:
    name, cache = source.location.project, source.location.cache
    cache.mkdir(parents=True, exist_ok=True)  # where gc finds what a kill has left
    with tempfile.TemporaryDirectory(prefix="archive-", dir=cache) as scratch:
        with Intake(name, scratch) as intake:
            import_into(intake, to, "lake", source_project=name, run=run_ids)
        with source.open() as here, Source(Location(Path(scratch), name)).open() as copy:
            for run in here.by_ids(run_ids):
                _judge(here, copy, run, verified, faults)


def _judge(
    here: Reading, copy: Reading, run: StoredRun, verified: dict[str, str], faults: dict[str, str]
) -> None:
    if part := comparing.first_difference(here, copy, run):
        faults[run.id] = f"the lake does not give back its {part} as stored here"
    else:
        verified[run.id] = comparing.witness(here.db, run)
