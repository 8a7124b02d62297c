"""A table's blocks for an export, which goes over them twice: the schema comes first in a file."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from stepwell.reading.cache.segment import Segment
from stepwell.reading.choice import Choice
from stepwell.reading.columns import decoder, kinds, wide
from stepwell.reading.columns.block import Block, Column
from stepwell.reading.columns.narrowing import narrowed
from stepwell.reading.columns.scan import JsonTable
from stepwell.reading.source import Reading

_DECODING_SHARE = 0.7


def wide_table(
    reading: Reading, table: JsonTable, choice: Choice, report: Callable[[float], None]
) -> tuple[pa.Schema, Iterator[pa.Table]]:
    if table.name == "configs":  # few rows, which change in place
        rows = [narrowed(b, choice, table.name) for b in decoder.read_blocks(reading.db, table)]
        return wide.wide_parts(table, rows, rows)
    cached = reading.table(table.name, lambda share: report(_DECODING_SHARE * share))
    entries = [e for e in cached.entries if any(map(choice.has_run, e.runs))]

    def block(segment: Segment) -> Block:
        segment.check_rows(choice.has_run)
        return narrowed(segment.block(table.structure), choice, table.name)

    def blocks() -> Iterator[Block]:
        for index, entry in enumerate(entries, 1):
            yield cached.segments.read(entry, block, keep=False)
            report(_DECODING_SHARE + (1 - _DECODING_SHARE) * index / len(entries))

    outline = _outline(cached.segments.read(e, lambda s: s, keep=False) for e in entries)
    if outline is None or choice != Choice():
        return wide.wide_parts(table, blocks(), blocks())
    return wide.wide_parts(table, [outline], blocks())


def _outline(segments: Iterator[Segment]) -> Block | None:
    """A block with the table's keys and types but no rows. None if its values affect the schema."""
    found: wide.Leaves = {}
    outline = Block(pa.table({}), {}, {})
    for segment in segments:
        segment.check_rows(lambda run_id: True)
        for path, kind in segment.kinds.items():
            if found.setdefault(path, kind) != kind:
                found[path] = kinds.common_kind([found[path], kind])
        outline.nulls.update(dict.fromkeys(segment.nulls, np.zeros(0, np.int64)))
    outline.columns.update({path: Column(kind, None, pa.nulls(0)) for path, kind in found.items()})
    return None if any(len(path) > 1 for path in outline.nulls) else outline
