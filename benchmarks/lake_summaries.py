"""Makes the summaries that a writer sends, for runs that a benchmark builds without a database."""

import sqlite3
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from stepwell.kernel.state import runs, sections
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage import schema
from stepwell.kernel.storage.location import Location
from stepwell.reading import absent
from stepwell.reading.forks import Layer
from stepwell.reading.key_lists import KeyList
from stepwell.reading.reader import Reader
from stepwell.reading.summaries import NO_RECORDS, RECORD_FIELDS, LayerSummary, Records

_READER = SimpleNamespace(
    layers=lambda run: [Layer(run)], rules=lambda layer: Reader.rules(None, layer)
)


def summaries_of(run_id, state, keys, steps, values, rows, clock, writer, sequence):
    """Summarise `values[key, shown step]`, which are finite floats.

    `state` has the run's `Records` of attempts, and `rows` counts the hidden ones too. `clock`,
    `writer` and `sequence` are those of the last row.
    """
    steps, values = np.asarray(steps), np.asarray(values)
    stats = np.zeros(len(keys), [(name, "<" + code) for name, code in RECORD_FIELDS.items()])
    stats["last"], stats["last_step"], stats["values"] = values[:, -1], steps[-1], len(steps)
    stats["min"], stats["min_step"] = values.min(1), steps[values.argmin(1)]
    stats["max"], stats["max_step"] = values.max(1), steps[values.argmax(1)]
    stats["clock"], stats["writer"], stats["sequence"] = clock, int(writer, 16), sequence
    records = Records(KeyList(list(keys)), stats.tobytes(), {})
    run = _stored_run(run_id, state)
    wholes = (
        LayerSummary(rows, int(steps[-1]), False, records),
        LayerSummary(0, None, False, NO_RECORDS),
    )
    return absent.portable_text(*(absent.packed(_READER, run, w, {run_id: w.rows}) for w in wholes))


def _stored_run(run_id, state):
    db = _scratch()
    sections.create_run(db, run_id, run_id, "")
    for records in state:
        if records.kind == "attempt":
            apply(Target(db, Location(Path(), "scratch"), run_id, run_id), records)
    [run] = runs.configured_runs(db, set(), [run_id]).values()
    db.rollback()
    return run


@cache
def _scratch():
    db = sqlite3.connect(":memory:")
    db.executescript(schema.creation_script(db))
    return db
