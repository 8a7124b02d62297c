"""Stores rows: metrics, system metrics and alerts, which have tables of their own."""

import json
from collections import Counter
from typing import Any, NamedTuple

from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.stream import ALERTS, METRICS, SEQUENCE_FORMAT, SYSTEM_METRICS, Records
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage.bulk import insert_columns

# Beside no training loop, a longer statement costs more to compile than it saves.
_OUTSIDE_STATEMENT_ROWS = 1024
_ALERT_FIELDS = ("title", "text", "level", "step")


class RowTable(NamedTuple):
    """SQL between a table's columns and a record, whose step is column2 and payload column4."""

    id: str
    columns: str
    values: str
    step: str
    payload: str


_JSON = "CAST(metrics AS TEXT)"
TABLES = {
    ALERTS: RowTable(
        "alert_id",
        ", ".join(_ALERT_FIELDS),
        ", ".join(f"json_extract(column4, '$.{name}')" for name in _ALERT_FIELDS),
        "0",
        "json_object({})".format(", ".join(f"'{name}', {name}" for name in _ALERT_FIELDS)),
    ),
    SYSTEM_METRICS: RowTable("log_id", "metrics", "column4", "0", _JSON),
    METRICS: RowTable("log_id", "step, metrics", "column2, column4", "step", _JSON),
}


def store(target: Target, rows: Records) -> None:
    """Add the rows that are new. One is known by its id, or else by its content."""
    table, shared = TABLES[rows.kind], [target.run_id, target.run_name, target.destination]
    head = f"""INSERT OR IGNORE INTO {rows.kind}
        (run_id, run_name, space_id, timestamp, {table.columns}, {table.id})
        SELECT ?, ?, ?, column3, {table.values},"""
    if rows.writer:
        head += f" ? || printf('-{SEQUENCE_FORMAT}', column1)"
        insert_columns(target.db, head, [*shared, rows.writer], rows.columns)
        return
    if None in rows.ids:
        rows = rows.where(_new_by_content(target, rows))
    head += " column1"
    added = insert_columns(target.db, head, shared, rows.columns, _OUTSIDE_STATEMENT_ROWS)
    target.receipt.added[rows.kind] += added
    if added < len(rows.ids) and rows.kind != ALERTS:
        _complete(target, rows)


def _complete(target: Target, rows: Records) -> None:
    """Give stored rows the keys that they lack, having come from an export of some keys only."""
    query = f"""SELECT each.key, stored.id, {_JSON} FROM json_each(?) each
        CROSS JOIN {rows.kind} stored ON log_id = each.value AND run_id = ?"""
    for place, row_id, text in target.db.execute(query, [dump(rows.ids), target.run_id]).fetchall():
        if text != rows.payloads[place]:
            stored = json.loads(text, parse_constant=str)
            if _fill(stored, parse(rows.payloads[place])):
                update = f"UPDATE {rows.kind} SET metrics = ? WHERE id = ?"
                target.db.execute(update, [dump(stored), row_id])
                target.receipt.added["completed_rows"] += 1


def _fill(stored: dict[str, Any], given: dict[str, Any]) -> bool:
    """Add the missing keys, at any depth. Returns whether there were any."""
    has_grown = False
    for key, value in given.items():
        if key not in stored:
            stored[key], has_grown = value, True
        elif type(value) is dict and type(stored[key]) is dict:
            has_grown |= _fill(stored[key], value)
    return has_grown


def _new_by_content(target: Target, rows: Records) -> list[bool]:
    """Without ids, the third of three equal rows is new if fewer than three are stored."""
    table = TABLES[rows.kind]
    query = f"""SELECT {table.step}, timestamp, {table.payload} FROM {rows.kind}
        WHERE run_name = ? AND run_id = ? AND timestamp BETWEEN ? AND ?"""
    span = [min(rows.timestamps), max(rows.timestamps)]
    stored = Counter(target.db.execute(query, [target.run_name, target.run_id, *span]))
    places = {row[:-1] for row in stored}
    respelled: Counter[Any] | None = None
    is_new = []
    for row_id, row in zip(rows.ids, zip(*rows.columns[1:], strict=True), strict=True):
        if row_id is not None:
            is_new.append(True)
            continue
        target.seen[key := hash((rows.kind, row))] += 1
        count = stored.get(row, 0)
        if count < target.seen[key] and row[:-1] in places:
            respelled = respelled or Counter(map(_respelled, stored.elements()))
            count = respelled[_respelled(row)]
        is_new.append(count < target.seen[key])
    return is_new


def _respelled(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """The same for a row that has been through an export, with its keys in another order."""
    try:
        values = json.loads(row[-1], parse_int=float, parse_constant=str)
    except ValueError:
        return row
    return *row[:-1], json.dumps(values, sort_keys=True)
