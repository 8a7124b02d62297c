"""Gives SQL a view `"tables/KEY"` of each logged table that a statement names.

A view reads the cached columns, and only those that the statement uses.
"""

import sqlite3
from contextlib import ExitStack, closing, suppress
from typing import Any

from stepwell.features.media.logged_tables import OWN_COLUMNS, LoggedTable, table_keys
from stepwell.kernel.errors import NotFoundError, QueryError
from stepwell.kernel.storage.schema import quoted
from stepwell.reading.query import TABLE_VIEWS
from stepwell.reading.source import Reading

_HELD_BLOCKS = 4  # of each column: a join reads in several places


class _Cells:
    """Reads one column for SQLite, which asks for a row at a time."""

    def __init__(self, table: LoggedTable, column: str) -> None:
        self._table, self._column = table, column
        self._held: list[tuple[int, int, list[Any]]] = []

    def at(self, row: int) -> Any:
        for start, stop, values in self._held:
            if start <= row < stop:
                return values[row - start]
        start, cells = self._table.block_around(self._column, row)
        values = cells.for_sql()
        self._held = [(start, start + cells.length, values), *self._held[: _HELD_BLOCKS - 1]]
        return values[row - start]


def add_views(reading: Reading, sql: str, stack: ExitStack) -> None:
    keys = table_keys(reading, reading.runs)
    spellings = {key: (TABLE_VIEWS + key, quoted(TABLE_VIEWS + key)) for key in keys}
    named = {
        key.lower(): key  # SQLite ignores letter case, so a key that is spelled exactly comes last
        for text, fold in ((sql.lower(), str.lower), (sql, str))
        for key in keys
        if any(_names(text, fold(each)) for each in spellings[key])
    }
    for number, key in enumerate(named.values()):
        with suppress(NotFoundError):  # it is another rich value
            table = stack.enter_context(closing(LoggedTable(reading, reading.runs, key)))
            _add_view(reading.db, f"stepwell_table_{number}", key, table)


def _names(sql: str, name: str) -> bool:
    return name in sql if name[0] == '"' else any(name + end in sql for end in "'`]")


def _add_view(db: sqlite3.Connection, name: str, key: str, table: LoggedTable) -> None:
    if len(table.columns) > (limit := db.getlimit(sqlite3.SQLITE_LIMIT_COLUMN)):
        raise QueryError(f"The table {key!r} has over {limit:,} columns, too many for SQLite.")
    db.execute(
        f"CREATE TEMP TABLE {name} (run_id TEXT, run_name TEXT, step INTEGER, first, length)"
    )
    fields = (table.logs.runs, table.logs.steps, table.firsts, table.counts)
    logs = zip(*(field.tolist() for field in fields), strict=True)
    rows = ((table.runs[at].id, table.runs[at].name, *rest) for at, *rest in logs)
    db.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?)", rows)
    db.execute(f"CREATE TEMP TABLE {name}_rows (n INTEGER PRIMARY KEY)")
    db.executemany(f"INSERT INTO {name}_rows VALUES (?)", zip(range(table.counts.max())))
    shown = list(OWN_COLUMNS)
    for at, column in enumerate(table.columns[len(OWN_COLUMNS) :]):
        db.create_function(f"{name}_{at}", 1, _Cells(table, column).at, deterministic=True)
        shown.append(f"{name}_{at}(first + n) AS {quoted(column.replace(chr(0), ''))}")
    db.execute(
        f"""CREATE TEMP VIEW {quoted(TABLE_VIEWS + key)} AS SELECT {", ".join(shown)}
        FROM {name} CROSS JOIN {name}_rows ON {name}_rows.n < {name}.length"""
    )
