"""Adds a run's rows, less those that are here already."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

from stepwell.features.traces import storing
from stepwell.kernel.storage.bulk import insert_columns

Columns = Sequence[Sequence[Any]]

# Each table's columns, in the order in which they come: the row's id, its time, then its content.
COLUMNS = {
    "metrics": ("log_id", "timestamp", "step", "metrics"),
    "system_metrics": ("log_id", "timestamp", "metrics"),
    "alerts": ("alert_id", "timestamp", "step", "level", "text", "title"),
    "traces": (
        *("id", "timestamp", "step", "log_id", "key", "trace_index"),
        *("messages", "metadata", "spans", "search_text"),
    ),
}
# No training loop holds the GIL here, and a longer statement costs more to compile than it saves.
_STATEMENT_ROWS = 1024


class RowMerger:
    """Takes one run's rows in order, over any number of transactions."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._seen: Counter[int] = Counter()

    def add(self, db: sqlite3.Connection, run_name: str, table: str, columns: Columns) -> int:
        """Returns how many rows were new."""
        if None in columns[0]:
            is_new = self._new_by_content(db, run_name, table, columns)
            columns = [list(compress(column, is_new)) for column in columns]
        names = COLUMNS[table]
        values = ", ".join(f"column{number + 1}" for number in range(len(names)))
        head = f"INSERT OR IGNORE INTO {table} (run_id, run_name, {', '.join(names)})"
        added = insert_columns(
            db, f"{head} SELECT ?, ?, {values}", [self._run_id, run_name], columns, _STATEMENT_ROWS
        )
        if added and table == "traces":
            storing.extend_index(db)
        return added

    def _new_by_content(
        self, db: sqlite3.Connection, run_name: str, table: str, columns: Columns
    ) -> list[bool]:
        """Without ids, the third of three equal rows is new if fewer than three are stored."""
        *names, last = COLUMNS[table][1:]
        query = f"""SELECT {", ".join(names)}, CAST({last} AS TEXT) FROM {table}
            WHERE run_name = ? AND run_id = ? AND timestamp BETWEEN ? AND ?"""
        found = db.execute(query, [run_name, self._run_id, min(columns[1]), max(columns[1])])
        stored = Counter(found)
        places = {row[:-1] for row in stored}
        respelled: Counter[Any] | None = None
        is_new = []
        for row_id, row in zip(columns[0], zip(*columns[1:], strict=True), strict=True):
            if row_id is not None:
                is_new.append(True)
                continue
            self._seen[key := hash((table, row))] += 1
            count = stored.get(row, 0)
            if count < self._seen[key] and last == "metrics" and row[:-1] in places:
                respelled = respelled or Counter(map(_respelled, stored.elements()))
                count = respelled[_respelled(row)]
            is_new.append(count < self._seen[key])
        return is_new


def _respelled(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """The same for a row that has been through an export, with its keys in another order."""
    try:
        values = json.loads(row[-1], parse_int=float, parse_constant=str)
    except ValueError:
        return row
    return *row[:-1], json.dumps(values, sort_keys=True)
