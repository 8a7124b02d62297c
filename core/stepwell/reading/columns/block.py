"""Rows as columns, in which a key takes space only where it has a value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stepwell.reading.columns.kinds import ValueKind, common_kind, converted

KeyPath = tuple[str, ...]  # the keys that lead to a value through nested dicts
Rows = NDArray[np.int64]


class Column(NamedTuple):
    kind: ValueKind
    rows: Rows | None  # where the values belong, ascending; None if in every row
    values: pa.Array

    def positions(self) -> Rows:
        return np.arange(len(self.values)) if self.rows is None else self.rows

    def widened(self, kind: ValueKind) -> "Column":
        return Column(kind, self.rows, converted(self.values, self.kind, kind))

    def cut(self, start: int, stop: int) -> "Column":
        if self.rows is None:
            return self._replace(values=self.values[start:stop])
        part = _between(self.rows, start, stop)
        return Column(self.kind, self.rows[part] - start, self.values[part])

    def spread(self, length: int) -> pa.Array:
        """One entry per row, null where there is no value."""
        if len(self.values) == length:
            return self.values
        sources = np.full(length, -1, np.int32)
        sources[self.positions()] = np.arange(len(self.values))
        return self.values.take(pa.array(sources, mask=sources < 0))


class Block(NamedTuple):
    structure: pa.Table  # the table's own columns
    columns: dict[KeyPath, Column]  # in order of first use
    nulls: dict[KeyPath, Rows]  # where a key was logged as None

    def cut(self, start: int, stop: int) -> "Block":
        if start == 0 and stop >= len(self.structure):
            return self
        return Block(
            self.structure[start:stop],
            {path: column.cut(start, stop) for path, column in self.columns.items()},
            {path: rows[_between(rows, start, stop)] - start for path, rows in self.nulls.items()},
        )


def _between(rows: Rows, start: int, stop: int) -> slice:
    return slice(*rows.searchsorted((start, stop)).tolist())


def joined(blocks: Sequence[Block]) -> Block:
    """The blocks, one after another, as one."""
    if len(blocks) == 1:
        return blocks[0]
    parts: dict[KeyPath, list[tuple[int, Column]]] = {}
    nulls: dict[KeyPath, list[Rows]] = {}
    length = 0
    for block in blocks:
        for path, column in block.columns.items():
            parts.setdefault(path, []).append((length, column))
        for path, rows in block.nulls.items():
            nulls.setdefault(path, []).append(rows + length)
        length += len(block.structure)
    return Block(
        pa.concat_tables(block.structure for block in blocks),
        {path: joined_column(pieces, length) for path, pieces in parts.items()},
        {path: np.concatenate(pieces) for path, pieces in nulls.items()},
    )


def joined_column(pieces: list[tuple[int, Column]], length: int) -> Column:
    """`pieces` pairs each column with the row at which it starts."""
    kind = common_kind(column.kind for _, column in pieces)
    values = pa.concat_arrays([column.widened(kind).values for _, column in pieces])
    if len(values) == length:
        return Column(kind, None, values)
    return Column(kind, np.concatenate([c.positions() + start for start, c in pieces]), values)
