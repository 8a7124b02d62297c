"""The rule on attempts: which of a resumed run's rows its curves show."""

import sqlite3
from typing import Any

import numpy as np

from stepwell.reading.cache.segment import Segment, to_numpy
from stepwell.reading.columns.block import Rows
from stepwell.reading.runs import StoredRun
from stepwell.records.model import parse_time


def can_hide_rows(run: StoredRun) -> bool:
    return len(run.attempts) > 1 or any(attempt.from_step is not None for attempt in run.attempts)


def ranks(db: sqlite3.Connection, run: StoredRun, segment: Segment, rows: Rows) -> Any:
    """Which attempt logged each row, from 1. Trackio's rows have no writer, so go by their time."""
    query = "SELECT writer_id FROM stepwell_writers WHERE attempt_id = ?"
    by_writer = {
        writer: rank
        for rank, attempt in enumerate(run.attempts, 1)
        for (writer,) in db.execute(query, [attempt.id])
    }
    by_code = np.array([by_writer.get(writer, 0) for writer in segment.labels["writer"]])
    found = by_code[segment.codes("writer")[rows]]
    if len(foreign := np.flatnonzero(found == 0)):
        starts = [round(parse_time(a.started_at).timestamp() * 1e6) for a in run.attempts]
        times = to_numpy(segment.own("time"))[rows[foreign]]
        found[foreign] = np.searchsorted(starts, times, side="right")
    return found


def shown(run: StoredRun, steps: Any, ranks: Any) -> Rows:
    """The places of one key's values that count, in the order logged."""
    kept = np.ones(len(steps), np.bool_)
    for rank, attempt in enumerate(run.attempts, 1):
        if attempt.from_step is not None:
            kept &= (ranks >= rank) | (steps < attempt.from_step)
    places = np.flatnonzero(kept)
    steps, ranks = steps[places], ranks[places]
    if np.any(steps[1:] <= steps[:-1]):
        same_step = np.unique(steps, return_inverse=True)[1]
        latest = np.zeros(len(steps), ranks.dtype)
        np.maximum.at(latest, same_step, ranks)
        is_latest = ranks == latest[same_step]
        places, ranks = places[is_latest], ranks[is_latest]
    # A replay can store an earlier attempt's rows late.
    return places[np.argsort(ranks, kind="stable")]
