"""Files of metrics: a row for each value, sorted by key.

What the columns cannot say is in the footer's notes: which values are integers, how keys nest and
in which order they were first used, where None was logged, and the rows that have no value.
"""

import base64
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stepwell.plugin_api.remotes.columns import (
    Tag,
    Values,
    from_numpy,
    from_texts,
    joined,
    to_numpy,
)
from stepwell_integrations.lake import parquet_files, pieces
from stepwell_integrations.lake.layout import SCHEMAS
from stepwell_integrations.lake.pieces import Piece

_FEWEST_IN_GROUP, _GROUPS = 2000, 64  # a row group costs nearly 1 KB
_DELTAS = {
    "step": "DELTA_BINARY_PACKED",
    "timestamp": "DELTA_BINARY_PACKED",
    "log_id": "DELTA_BYTE_ARRAY",
}
_FEW_ROWS = 8  # with so many keys in a row group, a dictionary of its rows is the smaller


def encode(table: str, run_name: str, piece: Piece) -> bytes:
    """Make the file of a piece whose rows are in order."""
    assert piece.values
    notes, values = _set_apart(piece, *_by_key(piece.values))
    counts = np.bincount(values.keys, minlength=len(values.paths))
    size = max(_FEWEST_IN_GROUP, len(values.keys) // _GROUPS)
    schema = SCHEMAS[table]
    for name in ("run_name", "key"):  # which spares copying and hashing each text
        place = schema.get_field_index(name)
        schema = schema.set(place, pa.field(name, pa.dictionary(pa.int32(), pa.string())))
    deltas = {name: how for name, how in _DELTAS.items() if name in schema.names}
    is_wide = len(piece) * _FEW_ROWS <= size
    return parquet_files.written(
        _groups(schema, run_name, piece, values, _cuts(counts, size)),
        schema,
        notes | {"counts": counts},
        ["run_name", "key", *(deltas if is_wide else ())],
        {} if is_wide else deltas,
    )


def _by_key(values: Values) -> tuple[Values, list[int]]:
    """Sort values by key and row. Also gives each sorted key's place in order of first use."""
    paths = values.paths
    used: list[int] = np.flatnonzero(np.bincount(values.keys)).tolist()
    order: list[int] = sorted(used, key=lambda code: "/".join(paths[code]))
    ranks = np.zeros(len(paths), np.min_scalar_type(len(paths)))
    ranks[order] = np.arange(len(order))
    values = values._replace(paths=[paths[code] for code in order], keys=ranks[values.keys])
    values = values.at(values.keys.argsort(kind="stable"))
    if ((values.rows[1:] < values.rows[:-1]) & (values.keys[1:] == values.keys[:-1])).any():
        values = values.at(np.lexsort((values.rows, values.keys)))
    return values, order


def _set_apart(piece: Piece, values: Values, order: list[int]) -> tuple[dict[str, Any], Values]:
    is_none = values.tags == Tag.NONE
    nones = [np.diff(each[is_none].astype(np.int64), prepend=0) for each in values[1:3]]
    if is_none.any():
        values = values.at(np.flatnonzero(~is_none))
    is_bare = np.bincount(values.rows, minlength=len(piece)) == 0
    is_unseen = (np.bincount(values.keys, minlength=len(values.paths)) == 0).tolist()
    return {
        "order": np.diff(np.array(order, np.int64), prepend=0),
        "nested": [[at, *map(len, path)] for at, path in enumerate(values.paths) if path[1:]],
        "unseen": [
            "/".join(path) for path, flag in zip(values.paths, is_unseen, strict=True) if flag
        ],
        "integers": base64.b64encode(np.packbits(values.tags == Tag.INT).tobytes()).decode(),
        "nones": nones,
        "bare": piece.rows.filter(from_numpy(is_bare)).to_pydict(),
    }, values


def _cuts(counts: NDArray[Any], size: int) -> list[int]:
    """Choose where row groups end: between keys, once a group has `size` values."""
    ends, cuts = counts.cumsum(), [0]
    while len(ends) and cuts[-1] < ends[-1]:
        cuts.append(int(ends[min(int(ends.searchsorted(cuts[-1] + size)), len(ends) - 1)]))
    return cuts


def _groups(
    schema: pa.Schema, run_name: str, piece: Piece, values: Values, cuts: Sequence[int]
) -> Iterator[pa.Table]:
    addresses, name = from_texts(["/".join(path) for path in values.paths]), from_texts([run_name])
    own = {
        "step": piece.column("step"),
        "timestamp": piece.column("time").view(schema.field("timestamp").type),
        "log_id": piece.column("id"),
    }
    for start, stop in pairwise(cuts):
        part = slice(start, stop)
        rows, keys = from_numpy(values.rows[part]), values.keys[part].astype(np.int32)
        coded = addresses[
            int(keys[0]) : int(keys[-1]) + 1
        ].dictionary_encode()  # paths may share one
        arrays = {column: own[column].take(rows) for column in own if column in schema.names} | {
            "run_name": pa.DictionaryArray.from_arrays(from_numpy(np.zeros_like(keys)), name),
            "key": coded.take(from_numpy(keys - keys[0])),
            "value": from_numpy(values.doubles[part], values.tags[part] != Tag.OTHER),
            "json": values.texts[part],
        }
        yield pa.table([arrays[column] for column in schema.names], schema=schema)


def decode(content: bytes) -> Piece:
    """Reverse `encode`. An older file gives what it knows: all numbers as floats, and no None."""
    file = parquet_files.opened(content, ["key"])
    names = [name for name in file.schema_arrow.names if name != "run_name"]
    table, notes = file.read(names, use_threads=False), parquet_files.notes_of(file)
    rows, row_of = _rows(table, notes)
    doubles, texts = table["value"].combine_chunks(), table["json"].combine_chunks()
    tags = np.full(len(table), Tag.FLOAT, np.uint8)
    tags[_where(texts.is_valid())] = Tag.LONG
    tags[_where(doubles.is_null())] = Tag.OTHER
    keys = table["key"].combine_chunks()
    addresses, codes = keys.dictionary.to_pylist(), to_numpy(keys.indices)
    values = Values(list(zip(addresses)), codes, row_of, to_numpy(doubles), tags, texts)
    if notes is None:
        return Piece(rows, _with_rich_values(values)).in_order()
    piece = Piece(rows, values).in_order()
    assert piece.values
    return Piece(piece.rows, _as_noted(piece.values, notes))


def _where(flags: pa.Array) -> NDArray[Any]:
    places: NDArray[Any] = to_numpy(pc.indices_nonzero(flags))
    return places


def _rows(table: pa.Table, notes: dict[str, Any] | None) -> tuple[pa.Table, NDArray[Any]]:
    """Find the rows that the values were logged in, and each value's row."""
    times = pieces.filled(table["timestamp"].combine_chunks().cast(pa.int64()))
    has_steps = "step" in table.column_names
    steps = table["step"].combine_chunks() if has_steps else from_numpy(np.zeros(len(table), "i8"))
    ids, steps = table["log_id"].combine_chunks(), pieces.filled(steps)
    if ids.null_count:
        pairs = zip(times.to_pylist(), steps.to_pylist(), strict=True)
        ids = pc.coalesce(ids, from_texts([f"{pieces.MADE_UP}{t}:{s}:0" for t, s in pairs]))
    coded = ids.dictionary_encode()
    row_of, firsts = to_numpy(coded.indices), np.zeros(len(coded.dictionary), np.int64)
    firsts[row_of] = np.arange(len(row_of))
    places = from_numpy(firsts)
    rows = pa.table(
        {"id": coded.dictionary, "step": steps.take(places), "time": times.take(places)}
    )
    if notes and (bare := notes["bare"])["id"]:
        numbers = [from_numpy(np.array(bare[name], np.int64)) for name in ("step", "time")]
        rows = pa.concat_tables(
            [rows, pa.table([from_texts(bare["id"]), *numbers], rows.column_names)]
        )
    return rows.combine_chunks(), row_of


def _as_noted(values: Values, notes: dict[str, Any]) -> Values:
    counts, unseen = np.array(notes["counts"], np.int64), iter(notes["unseen"])
    seen = iter(values.keys[(counts.cumsum() - counts)[counts > 0]].tolist())
    paths = [values.paths[next(seen)] if count else (next(unseen),) for count in notes["counts"]]
    for at, *lengths in notes["nested"]:
        ends = accumulate(length + 1 for length in lengths)
        paths[at] = tuple(
            paths[at][0][e - n - 1 : e - 1] for e, n in zip(ends, lengths, strict=True)
        )
    order = np.cumsum(notes["order"], dtype=np.int64).argsort()
    ranks = order.argsort().astype(np.int32)
    paths = [paths[at] for at in order.tolist()]
    flags = np.frombuffer(base64.b64decode(notes["integers"]), np.uint8)
    is_integer = np.unpackbits(flags, count=len(values.tags)).view(np.bool_)
    tags = np.where(is_integer, np.uint8(Tag.INT), values.tags)
    values = values._replace(paths=paths, keys=ranks.repeat(counts), tags=tags)
    keys, rows = (np.cumsum(each, dtype=np.int32) for each in notes["nones"])
    blank = np.zeros(len(keys)), np.full(len(keys), Tag.NONE, np.uint8)
    nones = Values(paths, ranks[keys], rows, *blank, pa.nulls(len(keys), pa.string()))
    return joined([values, nones]) if len(keys) else values


def _with_rich_values(values: Values) -> Values:
    """Put together again what has a `_type`, such as an image."""
    holders = {key.removesuffix("/_type") for (key,) in values.paths if key.endswith("/_type")}

    def nested(key: str) -> tuple[str, ...]:
        cuts = (at for at, each in enumerate(key) if each == "/" and key[:at] in holders)
        return next(((key[:at], *key[at + 1 :].split("/")) for at in cuts), (key,))

    paths = [nested(key) for (key,) in values.paths] if holders else values.paths
    is_inside = np.array([len(path) > 1 for path in paths], np.bool_)[values.keys]
    is_whole = (np.abs(values.doubles) < 2**53) & (values.doubles == np.floor(values.doubles))
    is_integer = is_inside & is_whole & (values.tags == Tag.FLOAT)
    return values._replace(paths=paths, tags=np.where(is_integer, np.uint8(Tag.INT), values.tags))
