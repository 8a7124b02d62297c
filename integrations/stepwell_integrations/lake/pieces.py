"""Rows of one table and one run, in memory: made from records, cut, joined, and made records."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes import columns
from stepwell.plugin_api.remotes.columns import Values, from_numpy, from_texts, to_numpy
from stepwell_integrations.importers.clock import iso_from_micros
from stepwell_integrations.lake.layout import OTHER, ROW_TABLES

VALUE_TABLES = ("metrics", "system_metrics")
MADE_UP = "#"  # starts the id of a row that had none
_SEQUENCED = r"(?:^|:)(?P<writer>[0-9a-f]{16})-(?P<number>\d{12})(?:$|:)"  # also in a trace's id


@dataclass(frozen=True)
class Piece:
    """`rows` has `id`, `step` and `time`; and, in tables without `values`, `kind` and `payload`."""

    rows: pa.Table
    values: Values | None = None

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def column(self, name: str) -> pa.Array:
        return self.rows[name].combine_chunks()

    def at(self, places: NDArray[Any]) -> "Piece":
        """Choose rows, each at most once, in this order."""
        if len(places) == len(self) and (places[1:] > places[:-1]).all():
            return self
        if values := self.values:
            renumbered = np.full(len(self), -1, np.int32)
            renumbered[places] = np.arange(len(places))
            values = values._replace(rows=renumbered[values.rows])
            values = values.at(np.flatnonzero(values.rows >= 0))
        return Piece(self.rows.take(from_numpy(places)), values)

    def in_order(self) -> "Piece":
        """Sort the rows of one stream by position."""
        _, positions = streams_of(self.rows)
        if (positions[1:] > positions[:-1]).all():
            return self
        keys = self.rows.select(["step", "id"]).add_column(0, "position", from_numpy(positions))
        order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        return self.at(to_numpy(order))


def table_of(kind: str) -> str:
    return kind if kind in ROW_TABLES[:-1] else "records"


def keys_of(ids: Sequence[str], steps: Sequence[Any], timestamps: Sequence[str]) -> pa.Table:
    """Make the columns that every piece has."""
    times = columns.times_of(_strings(timestamps)).cast(pa.int64())
    return pa.table({"id": _strings(ids), "step": _integers(steps), "time": filled(times)})


def _strings(texts: Sequence[str]) -> pa.Array:
    """As `from_texts`, but with no Python for each text, if they are ASCII."""
    if not (whole := "".join(texts)).isascii():
        return from_texts(texts)
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.fromiter(map(len, texts), np.int32, len(texts)).cumsum(out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(whole.encode())]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _integers(numbers: Sequence[Any]) -> pa.Array:
    known = [number or 0 for number in numbers] if None in numbers else numbers
    return from_numpy(np.array(known, np.int64))


def filled(numbers: pa.Array) -> pa.Array:
    return numbers.fill_null(0) if numbers.null_count else numbers


def streams_of(rows: pa.Table) -> tuple[dict[str, NDArray[Any]], NDArray[np.int64]]:
    """Tell the rows of each stream, and each row's position in its stream."""
    ids, times = rows["id"].combine_chunks(), to_numpy(rows["time"].combine_chunks())
    if len(ids) and (numbers := _of_one_writer(ids)) is not None:
        return {ids[0].as_py()[:16]: np.arange(len(ids))}, numbers
    parts = pc.extract_regex(ids, _SEQUENCED)
    ours, positions = to_numpy(pc.indices_nonzero(parts.is_valid())), times.copy()
    writers, numbers = parts.drop_null().flatten()
    positions[ours] = to_numpy(numbers.cast(pa.int64()))
    coded = writers.dictionary_encode()
    names, codes = coded.dictionary.to_pylist(), to_numpy(coded.indices)
    streams = {name: ours[codes == code] for code, name in enumerate(names)}
    if len(ours) < len(ids):
        streams[OTHER] = to_numpy(pc.indices_nonzero(parts.is_null()))
    return streams, positions


def _of_one_writer(ids: pa.Array) -> NDArray[np.int64] | None:
    """Read the numbers of ids that all come from one writer, as most do."""
    offsets = np.frombuffer(ids.buffers()[1], np.int32, len(ids) + 1, 4 * ids.offset)
    if (np.diff(offsets) != 29).any() or not pc.extract_regex(ids[:1], _SEQUENCED)[0].is_valid:
        return None
    codes = np.frombuffer(ids.buffers()[2], np.uint8, 29 * len(ids), offsets[0]).reshape(-1, 29)
    digits = codes[:, 17:] - np.uint8(ord("0"))
    if (codes[:, :17] != codes[0, :17]).any() or digits.max() > 9:
        return None
    numbers: NDArray[np.int64] = digits @ 10 ** np.arange(11, -1, -1)
    return numbers


def made_up_ids(keys: pa.Table, places: Sequence[int], seen: dict[Any, int]) -> list[str]:
    """Name rows that have no id, in the same way in every copy of a run."""
    times, steps = (keys[name].to_pylist() for name in ("time", "step"))
    ids = []
    for key in ((times[place], steps[place]) for place in places):
        seen[key] = seen.get(key, -1) + 1
        ids.append(f"{MADE_UP}{key[0]}:{key[1]}:{seen[key]}")
    return ids


def piece_of(stretches: Sequence[Records]) -> Piece:
    """Make a piece of records that belong in one table. Each needs an id."""
    ids, steps, timestamps, payloads = (
        [item for column in same for item in column] if len(same) > 1 else same[0]
        for same in zip(*((r.log_ids, *r.columns[1:]) for r in stretches), strict=True)
    )
    rows = keys_of(ids, steps, timestamps)
    if stretches[0].kind in VALUE_TABLES:
        return Piece(rows, columns.values_of(payloads))
    kinds = [each.kind for each in stretches for _ in each.ids]
    rows = rows.append_column("kind", _strings(kinds))
    return Piece(rows.append_column("payload", _strings(payloads)))


def united(pieces: Sequence[Piece]) -> Piece:
    """Join pieces of one stream, in order. Of rows with one id, the earliest piece's stays."""
    rows = pa.concat_tables([piece.rows for piece in pieces]).combine_chunks()
    starts = np.cumsum([0, *map(len, pieces)]).tolist()
    parts = [
        piece.values._replace(rows=piece.values.rows + start)
        for piece, start in zip(pieces, starts, strict=False)
        if piece.values
    ]
    whole = Piece(rows, columns.joined(parts) if parts else None)
    codes = to_numpy(whole.column("id").dictionary_encode().indices)
    return whole.at(np.unique(codes, return_index=True)[1]).in_order()


def as_records(table: str, piece: Piece) -> Iterator[Records]:
    """Reverse `piece_of`. A row whose id was made up has none again."""
    ids = [None if id.startswith(MADE_UP) else id for id in piece.rows["id"].to_pylist()]
    steps, times = piece.rows["step"].to_pylist(), iso_from_micros(to_numpy(piece.column("time")))
    if piece.values:
        yield Records(table, ids, steps, times, columns.as_payloads(piece.values, len(piece)))
        return
    whole, start = Records(table, ids, steps, times, piece.rows["payload"].to_pylist()), 0
    for kind, stretch in groupby(piece.rows["kind"].to_pylist()):
        yield whole.part(slice(start, start := start + len(list(stretch))))._replace(kind=kind)


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
