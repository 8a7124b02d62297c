"""What a project must show, worked out from the stored JSON one row at a time."""

import json
import math
from collections import defaultdict

from tests.programs import sql

_NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def restored(value):
    if isinstance(value, list):
        return list(map(restored, value))
    if isinstance(value, dict):
        return {key: restored(item) for key, item in value.items()}
    return _NON_FINITE.get(value, value) if isinstance(value, str) else value


def addressed(row):
    """Each value by its `a/b` address. A literal key comes first, and None is no value."""
    found = {}
    for key, value in row.items():
        if isinstance(value, dict) and value:
            for inner, item in addressed(value).items():
                found.setdefault(f"{key}/{inner}", item)
        elif value is not None:
            found[key] = value
    return found


def is_number(value):
    return type(value) in (int, float)


def rows(database):
    """The run, step, timestamp, writer and values of every row."""
    query = (
        "SELECT run_id, step, timestamp, substr(log_id, 1, 16), metrics FROM metrics ORDER BY id"
    )
    return [(*own, addressed(restored(json.loads(text)))) for *own, text in sql(database, query)]


def curves(database):
    """By run and key, the (step, value) of each point that the rule on attempts shows."""
    attempts = defaultdict(list)
    for run_id, *attempt in sql(
        database,
        """SELECT run_id, attempt_id, started_at, from_step FROM stepwell_attempts
        WHERE status != 'deleted' ORDER BY started_at""",
    ):
        attempts[run_id].append(attempt)
    attempt_of = dict(sql(database, "SELECT writer_id, attempt_id FROM stepwell_writers"))
    logged = defaultdict(list)
    for run_id, step, timestamp, writer, values in rows(database):
        ids = [attempt_id for attempt_id, _, _ in attempts[run_id]]
        if attempt_of.get(writer) in ids:
            rank = ids.index(attempt_of[writer]) + 1
        else:
            rank = sum(started_at <= timestamp for _, started_at, _ in attempts[run_id])
        if not any(cut is not None and step >= cut for _, _, cut in attempts[run_id][rank:]):
            for key, value in values.items():
                # With one attempt, rows from before it began replace nothing and stay in place.
                logged[run_id, key].append((rank if _resumed(attempts[run_id]) else 0, step, value))
    shown = defaultdict(dict)
    for (run_id, key), points in logged.items():
        points.sort(key=lambda point: point[0])
        latest = {step: rank for rank, step, _ in points}
        shown[run_id][key] = [(step, value) for rank, step, value in points if rank == latest[step]]
    return shown


def _resumed(attempts):
    return len(attempts) > 1 or any(cut is not None for _, _, cut in attempts)
