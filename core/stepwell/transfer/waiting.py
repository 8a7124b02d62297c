"""Reads the records that wait for a server, in the form in which they travel."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import orjson

from stepwell.features.artifacts.records import ARTIFACT
from stepwell.kernel.records.stream import ATTEMPT, Records
from stepwell.kernel.state import registry, rows
from stepwell.kernel.state.registry import WAITING, Target

RECORDS = "records"  # the queue of all that is neither a row nor an artifact's
_SEPARATOR = "\x1e"  # JSON cannot hold it unescaped


class Waiting(NamedTuple):
    queue: str
    places: Sequence[int]  # of each record in its queue
    records: Records


def source_of(queue: str) -> str:
    """SQL for what a run has in a queue of records."""
    if queue == RECORDS:
        return f"stepwell_outbox WHERE kind != '{ARTIFACT}' AND {WAITING}"
    return f"{queue} WHERE {WAITING}"


def read(
    target: Target, queue: str, after: int, most: int, size: int
) -> tuple[list[Waiting], bool]:
    """Read up to `most` records after a place, of about `size` bytes, and tell if that is all.

    One statement reads them all, since each call into SQLite waits for the GIL.
    """
    keys = {**target.waiting, "after": after}
    chosen = f"SELECT id, timestamp, {_columns(queue)} FROM {source_of(queue)} AND id > :after"
    chosen += " ORDER BY id LIMIT :most"
    measure = f"SELECT count(*), total(length(CAST(payload AS BLOB))) FROM ({chosen})"
    while True:
        count, found = target.db.execute(measure, {**keys, "most": most}).fetchone()
        if found <= size or count == 1:
            break
        most = max(int(count * size / found * 0.9), 1)
    if not count:
        return [], True
    kinds = "json_group_array(kind)" if queue == RECORDS else "'[]'"
    *columns, payloads = target.db.execute(
        f"""SELECT {kinds}, json_group_array(id), json_group_array(log_id), json_group_array(step),
        json_group_array(timestamp), group_concat(payload, '{_SEPARATOR}') FROM ({chosen})""",
        {**keys, "most": most},
    ).fetchone()
    listed, places, *rest = map(orjson.loads, columns)
    records = Records._make([queue, *rest, payloads.split(_SEPARATOR), ""])
    if queue == RECORDS:
        return list(_by_kind(listed, places, records)), count < most
    for prepare in registry.hooks(lambda feature: feature.before_send):
        records = prepare(target, records, size)
    return [Waiting(queue, places[: len(records.ids)], records)], len(records.ids) == count < most


def _columns(queue: str) -> str:
    if table := rows.TABLES.get(queue):
        log_id = f"coalesce({table.id}, run_id || '#' || id)"
        return f"{log_id} AS log_id, {table.step} AS step, {table.payload} AS payload"
    return "kind, log_id, step, payload"


def _by_kind(kinds: list[str], places: list[int], records: Records) -> Iterator[Waiting]:
    """Stretches of one kind. News of an ending is a stretch of its own."""

    def sort(at: int) -> Any:
        return kinds[at], kinds[at] == ATTEMPT and is_ending(records.payloads[at])

    for (kind, _), stretch in groupby(range(len(kinds)), key=sort):
        first, *others = stretch
        part = slice(first, first + len(others) + 1)
        yield Waiting(RECORDS, places[part], records.part(part)._replace(kind=kind))


def is_ending(payload: str) -> bool:
    return bool(orjson.loads(payload).get("status", "running") != "running")
