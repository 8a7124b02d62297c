"""Metrics with one row per value, whose columns are the same whatever was logged."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stepwell.reading.cache.segment import Segment, times_of
from stepwell.reading.choice import Choice
from stepwell.reading.columns import kinds
from stepwell.reading.columns.arrays import from_numpy
from stepwell.reading.columns.block import Column
from stepwell.reading.curves import numbers_in
from stepwell.reading.exported import structure
from stepwell.reading.source import Reading

_VALUES = pa.schema(
    {"row": pa.int64(), "key": pa.string(), "value": pa.float64(), "json": pa.string()}
)


class Batch(NamedTuple):
    """`rows` has a table's own columns. For metrics, `values()` decodes what they logged: the
    `row`, the `key`, a number as `value`, and as `json` whatever a double cannot hold."""

    rows: pa.Table
    values: Callable[[], pa.Table] | None = None


def metric_batches(reading: Reading, name: str, choice: Choice) -> Iterator[Batch]:
    """They may hold rows of other runs too."""
    reader = reading.reader(name)
    cached = reader.table

    def rows(segment: Segment) -> pa.Table:
        segment.check_rows(choice.has_run)
        own = structure(reader, segment)
        times = times_of(own["timestamp"].chunk(0))
        return own.drop_columns(["id", "timestamp"]).append_column("timestamp", times)

    for entry in cached.entries:
        if any(map(choice.has_run, entry.runs)):
            read = partial(cached.segments.read, entry, keep=False)
            yield Batch(read(rows), partial(read, _values))


def plain_batches(reader: pa.RecordBatchReader) -> Iterator[Batch]:
    for batch in reader:
        place = batch.schema.get_field_index("timestamp")
        yield Batch(pa.table(batch.set_column(place, "timestamp", times_of(batch[place]))))


def _values(segment: Segment) -> pa.Table:
    columns = segment.decoded().block(pa.table({})).columns.items()
    parts = [_stacked("/".join(path), c) for path, c in columns if c.kind != kinds.NULL]
    return pa.Table.from_batches(parts, _VALUES)


def _stacked(key: str, column: Column) -> pa.RecordBatch:
    rows, count = column.positions(), len(column.values)
    value, json = pa.nulls(count, pa.float64()), pa.nulls(count, pa.string())
    if numbers := numbers_in(column):
        places = np.searchsorted(rows, numbers.positions())
        doubles = numbers.values.cast(pa.float64(), safe=False)
        value = Column(kinds.FLOAT, places, doubles).spread(count)
    if column.kind not in (kinds.INT, kinds.FLOAT):
        # One by one, since a value must not depend on the values that it is stored beside.
        stored = kinds.to_stored(column.values, column.kind)
        places = np.array([i for i, each in enumerate(stored) if not _fits(each)], np.int64)
        texts = kinds.to_array([stored[place] for place in places.tolist()], kinds.JSON)
        json = Column(kinds.JSON, places, texts).spread(count)
    return pa.record_batch([from_numpy(rows), pa.repeat(key, count), value, json], schema=_VALUES)


def _fits(value: object) -> bool:
    return kinds.kind_of_all([value]) in (kinds.INT, kinds.FLOAT)
