"""The rule on attempts: which of a resumed run's rows its curves show."""

import sqlite3
from itertools import pairwise
from typing import Any

import numpy as np

from stepwell.kernel.records.model import parse_time
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.cache.segment import Segment
from stepwell.reading.columns.arrays import to_numpy
from stepwell.reading.columns.block import Rows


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


def shown(run: StoredRun, steps: Any, ranks: Any) -> Rows | None:
    """The places of one key's values that count, in the order logged. None if that is all."""
    kept = np.ones(len(steps), np.bool_)
    for rank, attempt in enumerate(run.attempts, 1):
        if attempt.from_step is not None:
            kept &= (ranks >= rank) | (steps < attempt.from_step)
    places = np.flatnonzero(kept)
    if len(places) < len(kept):
        steps, ranks = steps[places], ranks[places]
    if np.any(ranks[1:] < ranks[:-1]):  # a replay can store an earlier attempt's rows late
        order = np.argsort(ranks, kind="stable")
        places, steps, ranks = places[order], steps[order], ranks[order]
    elif len(places) == len(kept) and np.all(steps[1:] > steps[:-1]):
        return None
    return np.delete(places, _replaced(steps, ranks))


def _replaced(steps: Any, ranks: Any) -> Any:
    """The places whose step a later attempt has too. `ranks` is in order."""
    starts = np.flatnonzero(ranks[1:] != ranks[:-1]) + 1
    if not len(starts):
        return np.zeros(0, np.int64)
    # Only steps where attempts overlap need sorting, and those are few.
    bounds = [0, *starts.tolist(), len(steps)]
    lows, highs = np.minimum.reduceat(steps, bounds[:-1]), np.maximum.reduceat(steps, bounds[:-1])
    overlapping = np.zeros(len(steps), np.bool_)
    for index, (start, stop) in enumerate(pairwise(bounds)):
        if index + 1 < len(lows):
            overlapping[start:stop] = steps[start:stop] >= lows[index + 1 :].min()
        if index:
            overlapping[start:stop] |= steps[start:stop] <= highs[:index].max()
    places = np.flatnonzero(overlapping)
    same_step = np.unique(steps[places], return_inverse=True)[1]
    latest = np.zeros(len(places), ranks.dtype)
    np.maximum.at(latest, same_step, ranks[places])
    return places[ranks[places] < latest[same_step]]
