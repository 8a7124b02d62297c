"""Cuts a block down to the chosen runs and keys."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stepwell.reading.choice import Choice
from stepwell.reading.columns import kinds
from stepwell.reading.columns.block import Block, Column


def narrowed(block: Block, choice: Choice, table: str) -> Block:
    """Rows that have none of the chosen keys go too."""
    kept = np.ones(len(block.structure), bool)
    if choice.narrows(table):
        columns = {p: column for p, column in block.columns.items() if choice.has_key("/".join(p))}
        nulls = {path: rows for path, rows in block.nulls.items() if path in columns}
        block = Block(block.structure, columns, nulls)
        kept[:] = False
        for rows in (*(column.positions() for column in columns.values()), *nulls.values()):
            kept[rows] = True
    if choice.run_ids is not None:
        kept &= _is_of(block, choice.run_ids)
    if choice.left_out:
        kept &= ~_is_of(block, choice.left_out)
    return block if kept.all() else _filtered(block, kept)


def _is_of(block: Block, run_ids: Collection[str]) -> NDArray[np.bool_]:
    wanted = pa.array(list(run_ids), pa.string())
    return np.asarray(pc.is_in(block.structure["run_id"], wanted), bool)


def _filtered(block: Block, kept: NDArray[np.bool_]) -> Block:
    places = np.cumsum(kept) - 1
    nulls = {p: places[rows[kept[rows]]] for p, rows in block.nulls.items() if kept[rows].any()}
    columns = {}
    for path, column in block.columns.items():
        rows = column.positions()
        stays = kept[rows]
        if stays.any():
            columns[path] = Column(column.kind, places[rows[stays]], column.values.filter(stays))
        elif path in nulls:
            columns[path] = Column(kinds.NULL, rows[:0], pa.nulls(0))
    return Block(block.structure.filter(kept), columns, nulls)
