"""Traces are stored apart from their rows, and are put back into them to travel."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from stepwell.features.traces import storing
from stepwell.features.traces.trace import TRACE_TYPE, split_traces
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.stream import METRICS, Records
from stepwell.kernel.state.registry import WAITING, Feature, Kind, Target

TRACES = "traces"


def _put_back(target: Target, rows: Records, size: int) -> Records:
    """The rows as they were logged. That may leave room for fewer of them."""
    query = f"SELECT 1 FROM traces WHERE {WAITING}"
    if rows.kind != METRICS or not target.db.execute(query, target.waiting).fetchone():
        return rows
    rows = rows._replace(payloads=(payloads := list(rows.payloads)))
    for at, traces in _waiting_by_row(target, rows.log_ids):
        if size < 0:
            return rows.part(slice(at))
        values = parse(payloads[at])
        for key, index, *parts in traces:
            fields = zip(("messages", "metadata", "spans"), map(parse, parts), strict=True)
            trace = {"_type": TRACE_TYPE, **dict(fields)}
            if index is None:
                values[key] = trace
            else:
                values.setdefault(key, []).insert(index, trace)
        payloads[at] = dump(values)
        size -= len(payloads[at])
    return rows


def _waiting_by_row(target: Target, log_ids: Sequence[str]) -> Iterator[Any]:
    cursor = target.db.execute(
        f"""SELECT each.key, traces.key, trace_index, CAST(messages AS BLOB),
        CAST(metadata AS BLOB), CAST(spans AS BLOB)
        FROM json_each(:log_ids) each CROSS JOIN traces ON log_id = each.value AND {WAITING}""",
        {**target.waiting, "log_ids": dump(log_ids)},
    )
    for at, found in groupby(cursor, key=itemgetter(0)):
        yield at, sorted((trace[1:] for trace in found), key=lambda trace: trace[1] or 0)


def _clear(target: Target, table: str, first: int, last: int) -> None:
    if table == METRICS:
        target.db.execute(
            f"""UPDATE traces SET space_id = NULL WHERE {WAITING}
            AND EXISTS (SELECT 1 FROM traces WHERE {WAITING}) AND log_id IN (
                SELECT log_id FROM metrics WHERE {WAITING} AND id BETWEEN :first AND :last)""",
            {**target.waiting, "first": first, "last": last},
        )


def _resend(target: Target) -> None:
    query = "UPDATE traces SET space_id = :destination WHERE run_id = :run_id"
    target.db.execute(query, target.waiting)


FEATURE = Feature(
    [Kind(TRACES, store=storing.store, queued=False)],
    before_store=storing.move_out,
    from_row=lambda row: split_traces(row)[0],
    before_send=_put_back,
    on_arrival=_clear,
    on_delete=storing.delete_of_run,
    on_resend=_resend,
)
