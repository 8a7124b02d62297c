"""Rows of SQL values as Arrow."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.reading.columns import kinds
from stepwell.reading.columns.block import Column

_BATCH_ROWS = 2_000  # traces can be long


def query_table(names: list[str], rows: Iterable[Sequence[Any]]) -> pa.Table:
    """A column that mixes numbers and text, as SQLite allows, becomes text."""
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return pa.table([_array(list(values)) for values in columns], names)


def _array(values: list[Any]) -> pa.Array:
    """Text stays text, even if it spells a NaN, unless there are numbers beside it."""
    only_text = set(map(type, values)) - {type(None)} == {str}
    kind = kinds.TEXT if only_text else kinds.kind_of_all(values)
    return _with_nulls(values, kinds.TEXT if kind == kinds.JSON else kind)


def _with_nulls(values: Sequence[Any], kind: kinds.ValueKind) -> pa.Array:
    present = [value for value in values if value is not None]
    if kind == kinds.TEXT:  # Trackio stores JSON as bytes
        present = [v.decode() if type(v) is bytes else str(v) for v in present]
    rows = np.flatnonzero([value is not None for value in values])
    return Column(kind, rows, kinds.to_array(present, kind)).spread(len(values))


def declared_reader(types: dict[str, str], rows: Iterable[Sequence[Any]]) -> pa.RecordBatchReader:
    """`types` gives each column's declared SQL type."""
    chosen = {name: kinds.INT if type == "INTEGER" else kinds.TEXT for name, type in types.items()}
    schema = pa.schema({name: kinds.arrow_type(kind) for name, kind in chosen.items()})

    def batch(chunk: list[Sequence[Any]]) -> pa.RecordBatch:
        arrays = map(_with_nulls, zip(*chunk, strict=True), chosen.values())
        return pa.record_batch(list(arrays), schema=schema)

    remaining = iter(rows)
    chunks = iter(lambda: list(islice(remaining, _BATCH_ROWS)), [])
    return pa.RecordBatchReader.from_batches(schema, map(batch, chunks))
