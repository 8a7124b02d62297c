"""Reads the tables that were logged under one key as one table, across steps and runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.features.media.table import Table
from stepwell.kernel.errors import not_found
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.columns.typed import typed_column
from stepwell.reading.curves import python_values
from stepwell.reading.source import Reading

_TYPE, _ROWS = "/_type", "/_value"


def logged_table(reading: Reading, runs: Sequence[StoredRun], key: str) -> pa.Table:
    logged: list[tuple[StoredRun, int, list[Any]]] = []
    for curves in reading.metrics().batches(runs):
        found = dict(curves.each([key + _TYPE, key + _ROWS]))
        for run_id, curve in found.get(key + _ROWS, {}).items():
            if (types := found.get(key + _TYPE, {}).get(run_id)) is None:
                continue
            kinds = dict(zip(types.positions().tolist(), python_values(types), strict=True))
            each = curve.positions().tolist(), curves.steps(curve).tolist(), python_values(curve)
            logged += [
                (curves.runs[run_id], step, rows)
                for place, step, rows in zip(*each, strict=True)
                if kinds.get(place) == Table.TYPE and type(rows) is list
            ]
    if not logged:
        keys = reading.metrics().keys(runs)
        known = (each.removesuffix(_ROWS) for each in keys if each.endswith(_ROWS))
        raise not_found("table", key, (each for each in known if each != key))
    owners = np.arange(len(logged)).repeat([len(rows) for _, _, rows in logged])
    own = {
        "run_id": pa.array([run.id for run, _, _ in logged]).take(owners),
        "run_name": pa.array([run.name for run, _, _ in logged]).take(owners),
        "step": pa.array([step for _, step, _ in logged], pa.int64()).take(owners),
    }
    every = [row if type(row) is dict else {} for _, _, rows in logged for row in rows]
    for name in (names := {name: None for row in every for name in row}):
        label = name
        while label in own or (label != name and label in names):
            label = f"table/{label}"
        own[label] = typed_column([row.get(name) for row in every])
    return pa.table(own)
