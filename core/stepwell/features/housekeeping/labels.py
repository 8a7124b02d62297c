"""Changes a run's name and tags. A live run's later rows take the new name."""

from collections.abc import Iterable
from typing import Any

from stepwell.features.housekeeping import edits
from stepwell.features.housekeeping.runs import find_exactly
from stepwell.kernel.errors import UsageError
from stepwell.kernel.journal.found import live_headers
from stepwell.kernel.records.labels import checked_label, checked_tags
from stepwell.kernel.state.sections import LABELS, TAGS
from stepwell.kernel.storage import database
from stepwell.reading.source import Source


def rename_run(source: Source, wanted: Any, name: str) -> None:
    if not (new_name := checked_label(name)) or new_name.isspace():
        raise UsageError("A run's name cannot be empty.")
    with source.open() as reading:
        run = find_exactly(reading, wanted)
        if any(new_name in (each.name, each.id) for each in reading.runs if each.id != run.id):
            raise UsageError(f"Another run is called {new_name!r}. Choose another name.")
    location = source.location
    with database.writing(location) as target:
        target.expect_large_statements()
        with target.transaction() as db:
            edits.change(db, location, run, live_headers(location), LABELS, {"name": new_name})


def tag_runs(
    source: Source, wanted: Iterable[Any], add: Iterable[str], remove: Iterable[str]
) -> None:
    added, removed = checked_tags(add), checked_tags(remove)
    with source.open() as reading:
        runs = [find_exactly(reading, each) for each in wanted]
    location = source.location
    live = live_headers(location)
    with database.writing(location) as target, target.transaction() as db:
        for run in runs:
            tags = {tag: True for tag in added if tag not in (*run.tags, *removed)}
            edits.change(db, location, run, live, TAGS, tags, removed)
