"""Rows of SQL values as Arrow."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from stepwell.reading.columns import kinds

_BATCH_ROWS = 2_000  # traces can be long


def query_table(names: list[str], rows: Iterable[Sequence[Any]]) -> pa.Table:
    """A column that mixes numbers and text, as SQLite allows, becomes text."""
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return pa.table([_array(list(values)) for values in columns], names)


def _array(values: list[Any]) -> pa.Array:
    if set(map(type, values)) <= {str, type(None)} and any(values):
        return pa.array(values, pa.string())
    kind = kinds.kind_of_all(values)
    if kind in (kinds.JSON, kinds.TEXT):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    return kinds.to_array(values, kind)


def declared_reader(types: dict[str, str], rows: Iterable[Sequence[Any]]) -> pa.RecordBatchReader:
    """`types` gives each column's declared SQL type."""
    schema = pa.schema({c: pa.int64() if t == "INTEGER" else pa.string() for c, t in types.items()})
    remaining = iter(rows)
    chunks = iter(lambda: list(islice(remaining, _BATCH_ROWS)), [])
    batches = (pa.record_batch([*map(list, zip(*c, strict=True))], schema=schema) for c in chunks)
    return pa.RecordBatchReader.from_batches(schema, batches)
