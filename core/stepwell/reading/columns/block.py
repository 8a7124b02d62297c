"""Rows as columns, in which a key takes space only where it has a value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stepwell.reading.columns.arrays import from_numpy, nulls
from stepwell.reading.columns.kinds import ValueKind, common_kind, converted
from stepwell.reading.key_lists import KeyPath

Rows = NDArray[np.int64]

GAP = 128  # so many nulls in a row take more memory than two more chunks would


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
        return self.values.take(from_numpy(sources, valid=sources >= 0))

    def scattered(self, length: int) -> pa.ChunkedArray:
        """As `spread`, but long gaps take no memory."""
        type = self.values.type
        if len(self.values) in (0, length):
            return pa.chunked_array([self.values, *nulls(length - len(self.values), type)])
        rows = self.positions()
        gaps = np.diff(rows, prepend=-1) - 1
        gaps[gaps < GAP] = 0
        places = rows - gaps.cumsum()
        packed = Column(self.kind, places, self.values).spread(int(places[-1]) + 1)
        chunks, start = [], 0
        for stop, gap in zip(places[gaps > 0].tolist(), gaps[gaps > 0].tolist(), strict=True):
            chunks += [packed.slice(start, stop - start), *nulls(gap, type)]
            start = stop
        chunks += [packed.slice(start), *nulls(length - int(rows[-1]) - 1, type)]
        return pa.chunked_array(chunks)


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


def picked(column: Column, places: Rows) -> Column:
    rows = places if column.rows is None else column.rows[places]
    return Column(column.kind, rows, column.values.take(from_numpy(places)))


def _between(rows: Rows, start: int, stop: int) -> slice:
    return slice(*rows.searchsorted((start, stop)).tolist())


def joined(blocks: Sequence[Block]) -> Block:
    """The blocks, one after another, as one."""
    if len(blocks) == 1:
        return blocks[0]
    parts: dict[KeyPath, list[tuple[int, Column]]] = {}
    nones: dict[KeyPath, list[Rows]] = {}
    length = 0
    for block in blocks:
        for path, column in block.columns.items():
            parts.setdefault(path, []).append((length, column))
        for path, rows in block.nulls.items():
            nones.setdefault(path, []).append(rows + length)
        length += len(block.structure)
    return Block(
        pa.concat_tables(block.structure for block in blocks),
        {path: joined_column(pieces, length) for path, pieces in parts.items()},
        {path: np.concatenate(pieces) for path, pieces in nones.items()},
    )


def joined_column(pieces: list[tuple[int, Column]], length: int) -> Column:
    """`pieces` pairs each column with the row at which it starts."""
    kind = common_kind({column.kind: None for _, column in pieces})
    arrays = [converted(column.values, column.kind, kind) for _, column in pieces]
    values = arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
    if len(values) == length:
        return Column(kind, None, values)
    return Column(kind, np.concatenate([c.positions() + start for start, c in pieces]), values)
