"""Tells whether a copy of a project holds everything of a run. The copy may hold more."""

import filecmp
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from stepwell import validation
from stepwell.features.artifacts.blobs import blob_path
from stepwell.features.artifacts.manifests import blob_digests
from stepwell.features.media.folder import file_within, media_folder, media_values
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.records.labels import fingerprint
from stepwell.kernel.state import sections
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage.schema import JSON_COLUMNS
from stepwell.reading.source import Reading

_OWN, _NAMED = "run_id = :id", "run_name = :name AND run_id = :id"
# Only an id that names its writer decides anything. A row without one may have been given one.
_ID = f"CASE WHEN log_id GLOB '{'?' * 16}-{'?' * 12}' THEN log_id END"
_VERSIONS = "artifact_versions v JOIN artifacts a ON a.id = artifact_id"

# By what a user calls it: a time, a JSON text, and further columns.
_PARTS = {
    "rows": f"SELECT timestamp, CAST(metrics AS TEXT), step, {_ID} FROM metrics WHERE {_NAMED}",
    "system rows": f"SELECT timestamp, CAST(metrics AS TEXT) FROM system_metrics WHERE {_NAMED}",
    "alerts": f"SELECT timestamp, '0', title, text, level, step FROM alerts WHERE {_NAMED}",
    "traces": f"""SELECT timestamp, printf('[%s,%s,%s]', messages, metadata, spans), id, step, key,
        trace_index FROM traces WHERE {_OWN}""",
    "records": f"SELECT timestamp, payload, kind, log_id, step FROM stepwell_records WHERE {_OWN}",
    "attempts": f"""SELECT started_at, printf('[%s,%s,%s]', provenance,
            coalesce(resumed_from, 'null'), coalesce(beside, 'null')),
        attempt_id, replace(status, 'running', 'crashed'), finished_at, from_step, error,
        coalesce(keeps_points, 0), coalesce(clock_shift, 0)
        FROM stepwell_attempts WHERE {_OWN} AND status != 'deleted'""",
    "writers": f"""SELECT started_at, '0', writer_id, attempt_id FROM stepwell_attempts
        JOIN stepwell_writers USING (attempt_id) WHERE {_OWN} AND status != 'deleted'""",
    "artifacts": f"""SELECT l.created_at, printf('[%s,%s]', manifest, coalesce(metadata, '{{}}')),
        direction, name, type FROM {_VERSIONS}
        JOIN run_artifact_links l ON artifact_version_id = v.id WHERE l.{_OWN}""",
}

Row = tuple[Any, ...]


def first_difference(here: Reading, copy: Reading, run: StoredRun) -> str | None:
    """Name a part of the run that the copy lacks, or holds with other content."""
    if (twin := copy.by_id(run.id)) is None:
        return "state"
    for part, query in _PARTS.items():
        ours, theirs = _rows(here.db, query, run), _rows(copy.db, query, twin)
        if _lacks(ours, theirs, lambda row: row) and _lacks(ours, theirs, _respelled):
            return part
    for section in sections.names(here.db, run.id):
        if not _holds_section(here.db, copy.db, run.id, section):
            return section
    if not all(_is_same_file(here, copy, name) for name in media_names(here.db, run)):
        return "media"
    held = (blob_path(copy.location, digest) for digest in _blobs(here.db, run))
    return None if all(map(os.path.isfile, held)) else "artifact files"  # the import hashed them


def witness(db: sqlite3.Connection, run: StoredRun) -> str:
    """Give a text that changes when anything is added to the run, or its state is edited."""
    counted = (
        f"SELECT count(*), total(length(metrics)) FROM metrics WHERE {_NAMED}",
        *(f"SELECT count(*) FROM ({query})" for part, query in _PARTS.items() if part != "rows"),
    )
    facts = [list(_rows(db, query, run)()) for query in (*counted, _PARTS["attempts"])]
    states = [sections.load(db, run.id, section) for section in sections.names(db, run.id)]
    return fingerprint(repr(facts), repr(states))


def media_names(db: sqlite3.Connection, run: StoredRun) -> set[str]:
    """List the files that the run refers to, by their paths in the project's media folder."""
    names = set()
    for table, columns in JSON_COLUMNS.items():
        own = _NAMED if table.endswith("metrics") else _OWN
        for column in columns if table != "artifact_versions" else ():
            query = f"""SELECT CAST({column} AS BLOB) FROM {table}
                WHERE {own} AND instr(CAST({column} AS TEXT), '"file_path"')"""
            values = (value for (text,) in _rows(db, query, run)() for value in _media_in(text))
            names |= {value["file_path"].replace("\\", "/").partition("/")[2] for value in values}
    return names


def _media_in(text: bytes) -> Iterator[dict[str, Any]]:
    return media_values(json.loads(text))


def _rows(db: sqlite3.Connection, query: str, run: StoredRun) -> Callable[[], Iterator[Row]]:
    return lambda: db.execute(query, {"id": run.id, "name": run.name})


def _lacks(
    ours: Callable[[], Iterator[Row]],
    theirs: Callable[[], Iterator[Row]],
    form: Callable[[Row], Row],
) -> bool:
    """Compare hashes of texts, since a run may not fit in memory and -1 hashes as -2 does."""
    counts = [Counter(map(hash, map(repr, map(form, rows())))) for rows in (ours, theirs)]
    return bool(counts[0] - counts[1])


def _respelled(row: Row) -> Row:
    """The same for equal content that another program has spelled in its own way."""
    time, text, *rest = row
    try:
        return validation.time(time), _spelling(json.loads(text, parse_constant=str)), *rest
    except (ValueError, TypeError):
        return row


def _spelling(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _holds_section(
    here: sqlite3.Connection, copy: sqlite3.Connection, run_id: str, section: str
) -> bool:
    """Each key must have the same value there, or have been changed later."""
    (values, stamps), (held, later) = (sections.load(db, run_id, section) for db in (here, copy))
    return all(
        (key in later and later[key] > stamp and stamp[1])
        or _spelling([key in values, values.get(key)]) == _spelling([key in held, held.get(key)])
        for key, stamp in stamps.items()
        if (section, key) != (sections.LABELS, "created_at")
    )


def _is_same_file(here: Reading, copy: Reading, name: str) -> bool:
    ours, theirs = (file_within(media_folder(each.location), name) for each in (here, copy))
    return ours is None or (theirs is not None and filecmp.cmp(ours, theirs, shallow=False))


def _blobs(db: sqlite3.Connection, run: StoredRun) -> set[str]:
    query = f"""SELECT CAST(manifest AS BLOB) FROM artifact_versions v
        JOIN run_artifact_links l ON artifact_version_id = v.id WHERE l.{_OWN}"""
    return {digest for (text,) in _rows(db, query, run)() for digest in blob_digests(parse(text))}
