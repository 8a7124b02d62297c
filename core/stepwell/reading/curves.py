"""What a run's curves show: each key's values, less those that a later attempt has replaced."""

import sqlite3
from bisect import bisect_right
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.reading.columns import kinds
from stepwell.reading.columns.block import Block, Column, KeyPath, Rows, joined
from stepwell.reading.columns.decoder import read_blocks
from stepwell.reading.columns.scan import JSON_TABLES
from stepwell.reading.columns.wide import column_names
from stepwell.reading.runs import StoredRun
from stepwell.records.decoding import restore_floats

_WRITER_ID_LENGTH = 16


class Curves:
    """The rows of one run or of all, by key. A nested value's key is `a/b`."""

    def __init__(
        self,
        db: sqlite3.Connection,
        runs: Sequence[StoredRun],
        keys: Collection[str] | None = None,
        table: str = "metrics",
    ) -> None:
        """`keys` limits what is loaded; `a` also loads the values nested in `a`."""
        seen: dict[KeyPath, None] = {}
        blocks = []
        for block, _ in read_blocks(db, JSON_TABLES[table], runs[0] if len(runs) == 1 else None):
            seen.update(dict.fromkeys(block.columns))
            wanted = {path: c for path, c in block.columns.items() if _is_wanted(path, keys)}
            blocks.append(Block(block.structure, wanted, {}))
        self.all_keys = list(dict.fromkeys(map("/".join, seen)))
        whole = joined(blocks)
        self._structure = whole.structure
        # Of two paths with one address, the shorter is the literal key, and comes first.
        paths = {"/".join(path): path for path in sorted(whole.columns, key=len, reverse=True)}
        self.columns = {key: whole.columns[paths[key]] for key in self.all_keys if key in paths}
        self._order: Rows | None = None
        resumed = [run for run in runs if any(map(_hides_something, enumerate(run.attempts)))]
        if resumed and "step" in self._structure.column_names:
            self._apply_attempts(db, resumed)

    def _apply_attempts(self, db: sqlite3.Connection, resumed: Sequence[StoredRun]) -> None:
        steps = self._structure["step"].to_numpy()
        ranks = np.zeros(len(steps), np.int64)
        groups = np.arange(len(steps))  # rows of one run and step, where that run was resumed
        abandoned = np.zeros(len(steps), np.bool_)
        for run in resumed:
            rows = np.flatnonzero(pc.equal(self._structure["run_id"], run.id).to_numpy())
            ranks[rows] = _attempt_ranks(db, run, self._structure.take(rows))
            _, first, same = np.unique(steps[rows], return_index=True, return_inverse=True)
            groups[rows] = rows[first][same]
            for rank, attempt in enumerate(run.attempts, 1):
                if attempt.from_step is not None:
                    abandoned[rows] |= (ranks[rows] < rank) & (steps[rows] >= attempt.from_step)
        self._order = ranks
        for key, column in self.columns.items():
            rows = column.positions()
            _, same = np.unique(groups[rows], return_inverse=True)
            latest = np.zeros(len(rows), np.int64)
            np.maximum.at(latest, same, ranks[rows])
            shown = (ranks[rows] == latest[same]) & ~abandoned[rows]
            self.columns[key] = Column(column.kind, rows[shown], column.values.filter(shown))

    def _as_logged(self, rows: Rows) -> Rows:
        """The order of `rows` by attempt: a replay can store an earlier attempt's rows late."""
        if self._order is None:
            return np.arange(len(rows))
        return np.argsort(self._order[rows], kind="stable")

    def history(self) -> pa.Table:
        length = len(self._structure)
        filled = np.zeros(length, np.bool_)
        for column in self.columns.values():
            filled[column.positions()] = True
        own = self._own_columns(("run_id", "run_name", "step", "timestamp"))
        names = column_names(self.columns, own.column_names)
        table = pa.table(
            own.columns + [column.spread(length) for column in self.columns.values()],
            own.column_names + list(names.values()),
        )
        rows = np.flatnonzero(filled)
        if len(rows) < length or self._order is not None:
            table = table.take(rows[self._as_logged(rows)])
        return _with_times(table)

    def series(self, key: str) -> pa.Table:
        return _with_times(self._points(key))

    def points(self, key: str) -> list[dict[str, Any]]:
        """A series as Python values, with timestamps as they are stored."""
        table = self._points(key)
        values = _python_values(table["value"].combine_chunks(), self.columns[key].kind)
        places = table.drop_columns("value").to_pylist()
        return [{**place, "value": value} for place, value in zip(places, values, strict=True)]

    def last_values(self) -> dict[str, Any]:
        return {
            key: _python_values(column.values.take(self._as_logged(rows)[-1:]), column.kind)[0]
            for key, column in self.columns.items()
            if len(rows := column.positions())
        }

    def _points(self, key: str) -> pa.Table:
        column = self.columns[key]
        rows = column.positions()
        order = self._as_logged(rows)
        table = self._own_columns(("step", "timestamp")).take(rows[order])
        return table.append_column("value", column.values.take(order))

    def _own_columns(self, names: Sequence[str]) -> pa.Table:
        return self._structure.select([n for n in names if n in self._structure.column_names])


def _is_wanted(path: KeyPath, keys: Collection[str] | None) -> bool:
    return keys is None or any("/".join(path[: depth + 1]) in keys for depth in range(len(path)))


def _hides_something(numbered: tuple[int, Any]) -> bool:
    index, attempt = numbered
    return index > 0 or attempt.from_step is not None


def _attempt_ranks(db: sqlite3.Connection, run: StoredRun, rows: pa.Table) -> Rows:
    """Which attempt logged each row, from 1. Trackio's rows have no writer, so go by their time."""
    query = "SELECT writer_id FROM stepwell_writers WHERE attempt_id = ?"
    writers = pc.utf8_slice_codeunits(rows["log_id"].fill_null(""), 0, _WRITER_ID_LENGTH)
    ranks = np.zeros(len(rows), np.int64)
    for rank, attempt in enumerate(run.attempts, 1):
        ids = pa.array([writer for (writer,) in db.execute(query, [attempt.id])], pa.string())
        ranks[pc.is_in(writers, ids).to_numpy()] = rank
    foreign = np.flatnonzero(ranks == 0)
    starts = [attempt.started_at for attempt in run.attempts]
    ranks[foreign] = [bisect_right(starts, t) for t in rows["timestamp"].take(foreign).to_pylist()]
    return ranks


def _with_times(table: pa.Table) -> pa.Table:
    stamps = table["timestamp"]
    try:
        times = stamps.cast(pa.timestamp("us", "UTC"))
    except pa.ArrowInvalid:  # early versions of Trackio wrote no zone
        zoned = pc.replace_substring_regex(stamps, r"([T ][\d:.]+)$", r"\1Z")
        times = zoned.cast(pa.timestamp("us", "UTC"))
    return table.set_column(table.column_names.index("timestamp"), "timestamp", times)


def _python_values(array: pa.Array, kind: kinds.ValueKind) -> list[Any]:
    values: list[Any] = restore_floats(kinds.to_stored(array, kind))
    return values
