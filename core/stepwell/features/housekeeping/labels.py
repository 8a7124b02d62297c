"""Changes a run's name, notes and tags. A live run's later rows take the new name."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

from stepwell import validation
from stepwell.features.housekeeping import edits
from stepwell.features.housekeeping.conflicts import Revision, refuse_conflicts
from stepwell.features.housekeeping.runs import find_exactly
from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.journal.found import live_headers
from stepwell.kernel.records.labels import MAX_TEXT, bounded, checked_label, checked_tags
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.state import sections
from stepwell.kernel.state.runs import BINNED, unconfigured_runs
from stepwell.kernel.state.sections import LABELS, TAGS
from stepwell.kernel.storage import database
from stepwell.reading.source import Source


def rename_run(source: Source, wanted: Any, name: str) -> None:
    _relabel(source, wanted, {"name": name}, {})


def revise_run(source: Source, wanted: Any, revisions: Mapping[str, Revision]) -> None:
    """Change the `name` or the `notes`, unless someone else has since they were seen."""
    seen = {label: each.seen or None for label, each in revisions.items()}
    _relabel(source, wanted, {label: each.value for label, each in revisions.items()}, seen)


def _relabel(
    source: Source, wanted: Any, given: Mapping[str, Any], seen: Mapping[str, Any]
) -> None:
    for label in given.keys() - _CHECKS:
        raise not_found("label", label, _CHECKS)
    labels = {label: _CHECKS[label](value) for label, value in given.items()}
    with source.open() as reading:
        [run] = find_exactly(reading, [wanted])
    location = source.location
    with database.writing(location) as target:
        target.expect_large_statements()
        with target.transaction() as db:
            stored = {"name": run.name} | sections.load(db, run.id, LABELS)[0]
            revisions = {label: Revision(seen[label], labels[label]) for label in seen}
            refuse_conflicts({label: text or None for label, text in stored.items()}, revisions)
            if (name := labels.get("name")) and _is_taken(db, name, run.id):
                raise UsageError(f"Another run is called {name!r}. Choose another name.")
            kept = {label: text for label, text in labels.items() if text}
            live = live_headers(location)
            edits.change(db, location, run, live, LABELS, kept, labels.keys() - kept)


def _checked_name(name: object) -> str:
    if not (text := checked_label(name)) or text.isspace():
        raise UsageError("A run's name cannot be empty.")
    return text


def _checked_notes(notes: object) -> str | None:
    text = validation.optional_text(notes, "Notes") or ""
    if len(text) > MAX_TEXT:
        raise UsageError(f"Notes have up to {MAX_TEXT:,} characters, not {len(text):,}.")
    return bounded(redact_text(text)) or None


_CHECKS = {"name": _checked_name, "notes": _checked_notes}


def _is_taken(db: sqlite3.Connection, name: str, run_id: str) -> bool:
    query = f"""SELECT 1 FROM configs WHERE run_id != :id
        AND (run_id = :name OR run_name = :name AND run_id NOT IN ({BINNED}))"""
    return bool(db.execute(query, {"id": run_id, "name": name}).fetchone()) or any(
        name in (run.name, run.id) for run in unconfigured_runs(db) if run.id != run_id
    )


def tag_runs(
    source: Source, wanted: Iterable[Any], add: Iterable[str], remove: Iterable[str]
) -> None:
    added, removed = checked_tags(add), checked_tags(remove)
    with source.open() as reading:
        runs = find_exactly(reading, wanted)
    location = source.location
    live = live_headers(location)
    with database.writing(location) as target, target.transaction() as db:
        for run in runs:
            held, _ = sections.load(db, run.id, TAGS)
            tags = {tag: True for tag in added if tag not in held and tag not in removed}
            edits.change(db, location, run, live, TAGS, tags, removed)
