"""A table in the wide layout of exports: its own columns, then one column per top-level key."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stepwell.reading.columns import kinds
from stepwell.reading.columns.arrays import from_numpy
from stepwell.reading.columns.block import GAP, Block, Column, joined
from stepwell.reading.columns.decoder import structure_schema
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.columns.scan import JsonTable
from stepwell.reading.key_lists import KeyPath

# Trackio's spellings, so that either program reads the other's files.
_CLASH_PREFIX = "__trackio_key__"
_NULL_KEYS = "__trackio_null_keys__"

_MAX_STRUCT_FIELDS = 1000
_PART_CELLS = 2_000_000
_MOST_CELLS = 11_000_000
_FEWEST_ROWS = 2000
_ABSENT = Column(kinds.NULL, np.zeros(0, np.int64), pa.nulls(0))

Leaves = dict[KeyPath, ValueKind]


def column_names(keys: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """A column name for each key: the key itself, unless the table has such a column."""
    names = {key: key for key in keys}
    taken = {*reserved, *names}
    for key in names.keys() & set(reserved):
        names[key] = _unused(_CLASH_PREFIX + key, taken)
    return names


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


class Nulls:
    """Where None was logged. A struct has one null for both None and a field that is absent, so
    it can hold a field only if that is never absent, or never None."""

    def __init__(self) -> None:
        self.paths: set[KeyPath] = set()
        self._dicts: Counter[KeyPath] = Counter()
        self._others: Counter[KeyPath] = Counter()

    def note(self, block: Block) -> None:
        self.paths.update(block.nulls)
        inside: dict[KeyPath, list[KeyPath]] = {}
        for path in block.columns.keys() | block.nulls.keys():
            for depth in range(1, len(path)):
                inside.setdefault(path[:depth], []).append(path)
        self._dicts.update({p: int(_has_any(block, paths).sum()) for p, paths in inside.items()})
        self._others.update({p: len(c.values) for p, c in block.columns.items() if len(p) > 1})
        self._others.update({path: len(rows) for path, rows in block.nulls.items()})

    def ambiguous_keys(self) -> set[str]:
        return {
            path[0]
            for path in self.paths
            if self._others[path] + self._dicts[path] < self._dicts[path[:-1]]
        }


def _has_any(block: Block, paths: Iterable[KeyPath]) -> NDArray[np.bool_]:
    """For each row, whether it has one of these keys, if only as None."""
    found = np.zeros(len(block.structure), bool)
    for path in paths:
        if column := block.columns.get(path):
            found[slice(None) if column.rows is None else column.rows] = True
        if path in block.nulls:
            found[block.nulls[path]] = True
    return found


def wide_parts(
    table: JsonTable, outline: Iterable[Block], blocks: Iterable[Block]
) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """`outline` is read now, for the keys and types of `blocks`: the last row can change them."""
    found: Leaves = {}
    nulls = Nulls()
    for block in outline:
        for path, column in block.columns.items():
            found[path] = kinds.common_kind([found.get(path, kinds.NULL), column.kind])
        nulls.note(block)
    layout = _Layout(table, structure_schema(table), found, nulls)
    made = map_ahead(lambda group: layout.part(joined(group)), _grouped(blocks, found), 1)
    return layout.schema, (part for _, part in made)


def batches(part: pa.Table) -> Iterator[pa.RecordBatch]:
    """Pieces of a good size once every cell is filled in."""
    most_rows = max(part_cells(part.num_columns) // part.num_columns, 1)
    for start in range(0, len(part), most_rows):
        yield from part.slice(start, most_rows).combine_chunks().to_batches()


def part_cells(keys: int) -> int:
    """Say how many values make a good part: each of its columns has a cost of its own."""
    return min(max(_PART_CELLS, _FEWEST_ROWS * keys), _MOST_CELLS)


def _grouped(blocks: Iterable[Block], found: Leaves) -> Iterator[list[Block]]:
    """Runs of blocks, cut where need be, that make parts of a good size."""
    budget = part_cells(len(found))
    always_filled = 10 + sum(len(path) > 1 or kind == kinds.JSON for path, kind in found.items())
    most_rows = max(budget // always_filled, 1)
    group: list[Block] = []
    cells = 0
    for whole in blocks:
        for start in range(0, len(whole.structure), most_rows):
            block = whole.cut(start, start + most_rows)
            more = len(block.structure) * always_filled + _cells(block)
            if group and cells + more > budget:
                yield group
                group, cells = [], 0
            group.append(block)
            cells += more
    if group:
        yield group


def _cells(block: Block) -> int:
    """About how much memory its values take in a part, in units of one float."""
    return sum(
        max(min(len(block.structure), len(c.values) * GAP // 2), c.values.nbytes // 8)
        for c in block.columns.values()
    )


class _Layout:
    def __init__(self, table: JsonTable, structure: pa.Schema, found: Leaves, nulls: Nulls) -> None:
        self._leaves: dict[str, Leaves] = {}
        for path, kind in found.items():
            if len(path) > 1 or kind != kinds.NULL:  # as in Trackio, None alone makes no column
                self._leaves.setdefault(path[0], {})[path] = kind
        self._as_json = {key for key, leaves in self._leaves.items() if _needs_json(leaves)}
        self._as_json |= nulls.ambiguous_keys()
        self._has_nulls = any(len(path) == 1 for path in nulls.paths)
        self._has_space_id = "log_id" in table.structure
        own = [*structure, *[pa.field("space_id", pa.string())] * self._has_space_id]
        names = column_names(self._leaves, [table.payload, *(field.name for field in own)])
        null_keys = _unused(_NULL_KEYS, set(names.values())) if self._has_nulls else None
        description = {
            "key_columns": {name: key for key, name in names.items() if name != key},
            "json_columns": [name for key, name in names.items() if key in self._as_json],
            "null_keys_column": null_keys,
        }
        empty = self._key_arrays(Block(pa.table({}), {}, {}))
        keyed = map(pa.field, [*names.values(), null_keys], (array.type for array in empty))
        metadata = {"trackio": json.dumps(description)}
        if fields := sorted(p for p in nulls.paths if len(p) > 1 and p[0] not in self._as_json):
            metadata["stepwell_null_fields"] = json.dumps(fields)
        self.schema = pa.schema([*own, *keyed], metadata)

    def part(self, block: Block) -> pa.Table:
        arrays = block.structure.columns
        if self._has_space_id:  # it marks unsent rows, which means nothing in a copy
            arrays.append(pa.nulls(len(block.structure), pa.string()))
        return pa.table(arrays + self._key_arrays(block), schema=self.schema)

    def _key_arrays(self, block: Block) -> list[pa.Array | pa.ChunkedArray]:
        arrays = [
            _json_array(block, leaves) if key in self._as_json else _typed_array(block, leaves, 1)
            for key, leaves in self._leaves.items()
        ]
        return [*arrays, _null_keys(block)] if self._has_nulls else arrays


def _needs_json(leaves: Leaves) -> bool:
    filled = [path for path, kind in leaves.items() if kind != kinds.NULL]
    parents = {path[:depth] for path in leaves for depth in range(1, len(path))}
    return (
        kinds.JSON in leaves.values()
        or len(leaves) > _MAX_STRUCT_FIELDS
        or not parents.isdisjoint(filled)  # a dict in some rows and a plain value in others
    )


def _typed_array(block: Block, leaves: Leaves, depth: int) -> pa.Array:
    length = len(block.structure)
    groups: dict[str, Leaves] = {}
    for path, kind in leaves.items():
        if len(path) > depth:
            groups.setdefault(path[depth], {})[path] = kind
    if not groups:
        [(path, kind)] = leaves.items()
        column = block.columns.get(path, _ABSENT).widened(kind)
        return column.scattered(length) if depth == 1 else column.spread(length)
    fields = [_typed_array(block, group, depth + 1) for group in groups.values()]
    absent = ~_has_any(block, (path for path in leaves if len(path) > depth))
    return pa.StructArray.from_arrays(fields, list(groups), mask=from_numpy(absent))


def _json_array(block: Block, leaves: Leaves) -> pa.Array:
    values: dict[Any, Any] = {}  # by row

    def put(rows: Any, path: KeyPath, items: Iterable[Any]) -> None:
        for row, item in zip(rows.tolist(), items, strict=True):
            holder, key = values, row
            for inner in path[1:]:
                holder, key = holder.setdefault(key, {}), inner
            holder[key] = item

    for path in leaves:
        if column := block.columns.get(path):
            put(column.positions(), path, kinds.to_stored(column.values, column.kind))
        if len(path) > 1 and path in block.nulls:
            put(block.nulls[path], path, [None] * len(block.nulls[path]))
    rows = sorted(values)
    texts = kinds.to_array([values[row] for row in rows], kinds.JSON)
    return Column(kinds.JSON, np.array(rows, np.int64), texts).spread(len(block.structure))


def _null_keys(block: Block) -> pa.Array:
    keys: list[list[str] | None] = [None] * len(block.structure)
    for path, rows in block.nulls.items():
        for row in rows.tolist() if len(path) == 1 else ():
            keys[row] = [*(keys[row] or ()), path[0]]
    return pa.array(keys, pa.list_(pa.string()))
