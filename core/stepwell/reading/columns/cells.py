"""Decoded values, key after key in a few arrays, so that no step costs Python work per key."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stepwell.reading.columns import kinds
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Block, Column, Rows, joined_column, picked
from stepwell.reading.key_lists import KeyList, KeyPath

# What a cell holds. A double is exact for the first two, rounds the third and is NaN for the last.
FLOAT, INT, LONG, OTHER = 1, 2, 4, 8
NUMBER_KINDS = {FLOAT: kinds.FLOAT, INT: kinds.INT, FLOAT | INT: kinds.FLOAT, 0: kinds.NULL}
_TAGS = {kinds.FLOAT: FLOAT, kinds.INT: INT, kinds.LONG: LONG}

MAX_ROWS = 1 << 16  # in a `Decoded`


class Cells(NamedTuple):
    """Values in groups, one after another. Unless a maker says otherwise, a group is a key."""

    counts: Rows  # of each group
    rows: NDArray[Any]
    values: NDArray[np.float64]
    tags: NDArray[np.uint8]

    @property
    def bounds(self) -> Rows:
        """Where each group starts, and where the last one ends."""
        return np.concatenate([[0], self.counts.cumsum()])

    def where(self, kept: NDArray[np.bool_]) -> "Cells":
        if kept.all():
            return self
        places = np.flatnonzero(kept)
        return self.at(places, np.diff(places.searchsorted(self.bounds)))

    def at(self, places: Rows, counts: Rows) -> "Cells":
        return Cells(counts, self.rows[places], self.values[places], self.tags[places])

    def group_tags(self) -> NDArray[np.uint8]:
        """Combine the tags of each group."""
        found, filled = np.zeros(len(self.counts), np.uint8), self.counts > 0
        found[filled] = np.bitwise_or.reduceat(self.tags, self.bounds[:-1][filled])
        return found


class Decoded(NamedTuple):
    """What some rows logged."""

    length: int
    keys: KeyList
    cells: Cells
    others: dict[KeyPath, Column]  # the exact values of the cells tagged LONG or OTHER
    nulls: dict[KeyPath, Rows]  # where a key was logged as None

    def block(self, structure: pa.Table) -> Block:
        """Give each key a column of its own."""
        cells, columns = self.cells, {}
        bounds, tags = cells.bounds.tolist(), cells.group_tags().tolist()
        doubles = from_numpy(cells.values)
        for path, start, stop, tag in zip(self.keys.paths, bounds, bounds[1:], tags, strict=False):
            rows = None if stop - start == self.length else cells.rows[start:stop].astype(np.int64)
            if tag == FLOAT:
                columns[path] = Column(kinds.FLOAT, rows, doubles.slice(start, stop - start))
                continue
            others = [self.others[path]._replace(rows=None)] if path in self.others else []
            column = typed(cells.values[start:stop], cells.tags[start:stop], others)
            columns[path] = column._replace(rows=rows)
        return Block(structure, columns, self.nulls)


def typed(values: Any, tags: Any, others: Sequence[Column]) -> Column:
    """Make one column of cells. `others` hold the LONG and OTHER ones, end to end."""
    kind = NUMBER_KINDS.get(int(np.bitwise_or.reduce(tags)))
    if kind is not None:
        numbers = from_numpy(values.astype(np.int64) if kind == kinds.INT else values)
        return Column(kind, None, numbers if len(values) else pa.nulls(0))
    rest = joined_column([(0, column) for column in others], sum(len(c.values) for c in others))
    if len(rest.values) == len(values):
        return rest
    pieces = [rest._replace(rows=np.flatnonzero(tags >= LONG))]
    for tag in (INT, FLOAT):
        if len(places := np.flatnonzero(tags == tag)):
            pieces.append(typed(values[places], tags[places], ())._replace(rows=places))
    if kinds.common_kind(piece.kind for piece in pieces) == kinds.JSON:
        pieces = [piece.widened(kinds.JSON) for piece in pieces]
    every = joined_column([(0, piece) for piece in pieces], -1)
    return picked(every, every.positions().argsort())._replace(rows=None)


def from_columns(length: int, columns: dict[KeyPath, Column]) -> Decoded:
    counts = np.array([len(column.values) for column in columns.values()], np.int64)
    cells, start, others = _empty(counts, np.uint16), 0, {}
    for path, column in columns.items():
        part = slice(start, start := start + len(column.values))
        cells.rows[part] = np.arange(length, dtype="u2") if column.rows is None else column.rows
        cells.tags[part] = tag = _TAGS.get(column.kind, OTHER)  # type: ignore[arg-type]
        cells.values[part] = np.nan if tag == OTHER else to_numpy(column.values)
        if tag >= LONG:
            others[path] = column
    return Decoded(length, KeyList.of(list(columns)), cells, others, {})


def joined(parts: Sequence[Decoded]) -> Decoded:
    """Put rows after rows. There must be at most `MAX_ROWS` in all."""
    if len(parts) == 1:
        return parts[0]
    keys, codes = _union(*dict.fromkeys(part.keys for part in parts))
    others: dict[KeyPath, list[tuple[int, Column]]] = {}
    nulls: dict[KeyPath, list[Rows]] = {}
    pieces, length = [], 0
    for part in parts:
        pieces.append((codes[part.keys], length, part.cells))
        for path, column in part.others.items():
            others.setdefault(path, []).append((length, column))
        for path, rows in part.nulls.items():
            nulls.setdefault(path, []).append(rows + length)
        length += part.length
    return Decoded(
        length,
        keys,
        merged(len(keys), pieces, np.uint16),
        {path: joined_column(columns, length) for path, columns in others.items()},
        {path: np.concatenate(rows) for path, rows in nulls.items()},
    )


@lru_cache(8)
def _union(*lists: KeyList) -> tuple[KeyList, dict[KeyList, Rows]]:
    """Return all the keys, and the place among them of each list's."""
    first = lists[0]
    if all(each is first or each.paths == first.paths for each in lists):
        return first, dict.fromkeys(lists, np.arange(len(first)))
    paths = list(dict.fromkeys(chain.from_iterable(each.paths for each in lists)))
    place_of = dict(zip(paths, range(len(paths)), strict=True)).__getitem__
    codes = {each: np.fromiter(map(place_of, each.paths), np.int64, len(each)) for each in lists}
    return next((e for e in lists if e.paths == paths), None) or KeyList.of(paths), codes


def merged(groups: int, pieces: Sequence[tuple[Rows, int, Cells]], row_type: Any) -> Cells:
    """Gather each group's cells. A piece has the numbers of its groups, and its first row."""
    if (
        groups > 1
        and pieces
        and all(_is_matrix(codes, piece, groups) for codes, _, piece in pieces)
    ):
        return _side_by_side(groups, pieces, row_type)
    counts = np.zeros(groups, np.int64)
    for codes, _, piece in pieces:
        counts[codes] += piece.counts
    whole = _empty(counts, row_type)
    free = whole.bounds[:-1]
    for codes, first_row, piece in pieces:
        places: Any = slice(start := free[:1].sum(), start + len(piece.rows))
        if groups > 1:
            places = free[codes] if _is_one_each(piece) else ranges(free[codes], piece.counts)
        free[codes] += piece.counts
        whole.rows[places] = piece.rows + row_type(first_row)
        whole.values[places], whole.tags[places] = piece.values, piece.tags
    return whole


def _is_one_each(piece: Cells) -> bool:
    return len(piece.rows) == len(piece.counts) and bool(piece.counts.all())


def _is_matrix(codes: Rows, piece: Cells, groups: int) -> bool:
    is_even = len(codes) == groups and 0 < piece.counts.min() == piece.counts.max()
    return bool(is_even and (codes[1:] > codes[:-1]).all())


def _side_by_side(groups: int, pieces: Sequence[tuple[Rows, int, Cells]], row_type: Any) -> Cells:
    """Merge pieces in which all groups are equally long."""
    widths = [int(piece.counts[0]) for _, _, piece in pieces]

    def matrix(field: int, type: Any) -> Any:
        arrays = [piece[field] for _, _, piece in pieces]
        if max(widths) == 1:  # many thin columns are put together sooner as rows
            return np.stack(arrays).T.astype(type, order="C")
        return np.concatenate([each.reshape(groups, -1) for each in arrays], axis=1, dtype=type)

    rows = matrix(1, row_type)
    rows += np.array([first for _, first, _ in pieces], row_type).repeat(widths)
    values, tags = matrix(2, np.float64), matrix(3, np.uint8)
    return Cells(np.full(groups, sum(widths)), rows.ravel(), values.ravel(), tags.ravel())


def ranges(starts: Rows, counts: Rows) -> Rows:
    """List the places in several ranges, one after another."""
    places: Rows = (starts - counts.cumsum() + counts).repeat(counts)
    places += np.arange(len(places))
    return places


def _empty(counts: Rows, row_type: Any) -> Cells:
    size = int(counts.sum())
    return Cells(counts, np.empty(size, row_type), np.empty(size), np.empty(size, np.uint8))
