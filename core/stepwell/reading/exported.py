"""A table's blocks for an export, which goes over them twice: the schema comes first in a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.cache.manifest import Entry
from stepwell.reading.cache.segment import TEXTS, Segment, Spans
from stepwell.reading.choice import Choice
from stepwell.reading.columns import cells, decoder, kinds, wide
from stepwell.reading.columns.arrays import from_numpy, from_texts, to_numpy
from stepwell.reading.columns.block import Block, Column, Rows, joined_column, picked
from stepwell.reading.columns.cells import Decoded
from stepwell.reading.columns.narrowing import narrowed
from stepwell.reading.columns.scan import JSON_TABLES, JsonTable
from stepwell.reading.key_lists import KeyList, KeyPath
from stepwell.reading.reader import Reader
from stepwell.reading.source import Reading

Derived = dict[str, Column]  # each derived metric's values, with the ids of their rows, ascending

_DECODING_SHARE = 0.7
_FEW_ROWS = 2000  # shorter segments are joined before each key gets a column


def wide_table(
    reading: Reading, table: JsonTable, choice: Choice, report: Callable[[float], None]
) -> tuple[pa.Schema, Iterator[pa.Table]]:
    if table.name == "configs":  # few rows, which change in place
        rows = [narrowed(b, choice, table.name) for b in decoder.read_blocks(reading.db, table)]
        return wide.wide_parts(table, rows, rows)
    reader = reading.reader(table.name, lambda share: report(_DECODING_SHARE * share))
    entries = [e for e in reader.table.entries if any(map(choice.has_run, e.runs))]
    read = partial(reader.table.segments.read, keep=False)
    derived = derived_values(reader, choice)

    def part(segment: Segment) -> tuple[pa.Table, Decoded]:
        segment.check_rows(choice.has_run)
        return structure(reader, segment), _chosen(segment, choice)

    def blocks() -> Iterator[Block]:
        for group in _grouped(entries):
            owns, parts = zip(*(read(entry, part) for entry in group), strict=True)
            block = cells.joined(parts).block(pa.concat_tables(owns))
            del parts
            yield narrowed(_with_derived(block, derived), choice, table.name)
            done = entries.index(group[-1]) + 1
            report(_DECODING_SHARE + (1 - _DECODING_SHARE) * done / len(entries))

    outline = _outline(read(entry, _described) for entry in entries) if choice == Choice() else None
    return wide.wide_parts(table, blocks() if outline is None else [outline], blocks())


def structure(reader: Reader, segment: Segment) -> pa.Table:
    """Read the table's own columns. The cache holds no names, so that a rename leaves it warm."""
    spans, ids = Spans._make(segment.spans), segment.numbers("id")
    firsts = (spans.sizes.cumsum() - spans.sizes)[np.unique(spans.runs, return_index=True)[1]]
    query = f"SELECT run_name FROM {reader.table.name} WHERE id = ?"
    execute = reader.reading.db.execute
    names = [str(execute(query, [row_id]).fetchone()[0]) for row_id in ids[firsts].tolist()]
    owners = from_numpy(spans.runs.repeat(spans.sizes))
    own = {name: segment.texts(name) for name in TEXTS}
    own |= {"run_id": from_texts(segment.runs).take(owners), "id": from_numpy(ids)}
    own["run_name"] = from_texts(names).take(owners)
    if reader.has_steps:
        own["step"] = from_numpy(segment.numbers("step"))
    return pa.table({name: own[name] for name in JSON_TABLES[reader.table.name].structure})


def _chosen(segment: Segment, choice: Choice) -> Decoded:
    """Read a segment's values, less the keys that were not chosen."""
    segment.require(choice.has_key)
    whole = segment.decoded()
    if choice.keys is None:
        return whole
    kept = np.array(list(map(choice.has_key, whole.keys)), np.bool_)
    keys = KeyList.of([path for path, stays in zip(whole.keys.paths, kept, strict=True) if stays])
    counts = whole.cells.counts[kept]
    found = whole.cells.at(cells.ranges(whole.cells.bounds[:-1][kept], counts), counts)
    return whole._replace(keys=keys, cells=found)


def _grouped(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    group: list[Entry] = []
    rows = values = 0
    for entry in entries:
        rows, values = rows + entry.rows, values + entry.values
        if group and (rows > _FEW_ROWS or values > wide.part_cells(values // rows)):
            yield group
            group, rows, values = [], entry.rows, entry.values
        group.append(entry)
    if group:
        yield group


def derived_values(reader: Reader, choice: Choice) -> Derived:
    """Work out the derived metrics and expressions among the chosen keys."""
    keys = [key for key in choice.keys or () if reader.has_steps and reader.may_derive(key)]
    runs: list[StoredRun] = [r for r in reader.reading.runs if keys and choice.has_run(r.id)]
    pieces: dict[str, list[tuple[Rows, Rows]]] = {}
    for curves in reader.batches(runs):
        for key in keys:
            for run_id, curve in curves.derived(key).items():
                rows = curve.positions()
                is_own = curves.rows.runs_of(rows) == curves.rows.run_codes[run_id]
                piece = curves.rows.numbers("id", rows[is_own]), to_numpy(curve.values)[is_own]
                pieces.setdefault(key, []).append(piece)
    found = {}
    for key, each in pieces.items():
        ids, values = map(np.concatenate, zip(*each, strict=True))
        order = ids.argsort(kind="stable")
        found[key] = Column(kinds.FLOAT, ids[order], from_numpy(values[order]))
    return found


def _with_derived(block: Block, derived: Derived) -> Block:
    for key, column in derived.items():
        ids = to_numpy(block.structure["id"].combine_chunks())
        part = column.cut(int(ids[0]), int(ids[-1]) + 1)
        if len(part.values):
            added = part._replace(rows=ids.searchsorted(part.positions() + ids[0]))
            if (logged := block.columns.get((key,))) is not None:  # by another run
                added = joined_column([(0, logged), (0, added)], -1)
                added = picked(added, added.positions().argsort())
            block.columns[key,] = added
    return block


def _described(segment: Segment) -> tuple[wide.Leaves, list[KeyPath]]:
    segment.check_rows(lambda run_id: True)
    segment.require(lambda key: True)
    return segment.kinds, segment.null_paths


def _outline(segments: Iterable[tuple[wide.Leaves, list[KeyPath]]]) -> Block | None:
    """Make a block with the keys and types but no rows. None if values affect the schema."""
    found: wide.Leaves = {}
    outline = Block(pa.table({}), {}, {})
    for leaves, null_paths in segments:
        for path, kind in leaves.items():
            if found.setdefault(path, kind) != kind:
                found[path] = kinds.common_kind([found[path], kind])
        outline.nulls.update(dict.fromkeys(null_paths, np.zeros(0, np.int64)))
    nothing = pa.nulls(0)
    outline.columns.update({path: Column(kind, None, nothing) for path, kind in found.items()})
    return None if any(len(path) > 1 for path in outline.nulls) else outline
