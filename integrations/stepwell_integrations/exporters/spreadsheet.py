"""CSV that is safe to open in a spreadsheet."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# What a spreadsheet would run as a formula, in ASCII or full-width signs.
_FORMULA = r"^([\t\r\n]|[\s\p{Z}]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_NEGATIVE_NUMBER = r"^-\d+(\.\d+)?([eE][+-]?\d+)?$"


def write_csv(reader: pa.RecordBatchReader, file: Path) -> None:
    layout = json.loads((reader.schema.metadata or {}).get(b"trackio", "{}"))
    hidden = {"space_id", layout.get("null_keys_column")}
    shown = [name for name in reader.schema.names if name not in hidden]

    def columns(batch: pa.RecordBatch) -> list[tuple[str, pa.Array]]:
        return [column for name in shown for column in _flattened(name, batch[name])]

    empty = columns(pa.RecordBatch.from_pylist([], reader.schema))
    names = _as_text(pa.array(_headings(reader.schema, shown))).to_pylist()
    schema = pa.schema(zip(names, (array.type for _, array in empty), strict=True))
    with file.open("wb") as output:
        output.write(codecs.BOM_UTF8)  # without it, Excel assumes a local code page
        with pyarrow.csv.CSVWriter(output, schema) as writer:
            for batch in reader:
                writer.write(pa.record_batch([array for _, array in columns(batch)], schema=schema))


def _flattened(name: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A struct's fields become `a/b` columns, and a list becomes JSON."""
    if pa.types.is_struct(array.type):
        for field, inner in zip([each.name for each in array.type], array.flatten(), strict=True):
            yield from _flattened(f"{name}/{field}", inner)
    elif pa.types.is_list(array.type):
        texts = [v if v is None else json.dumps(v, ensure_ascii=False) for v in array.to_pylist()]
        yield name, pa.array(texts, pa.string())
    else:
        yield name, _as_text(array) if array.type == pa.string() else array


def _as_text(texts: pa.Array) -> pa.Array:
    """Puts an apostrophe before whatever would be taken for a formula."""
    risky = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(risky).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)


def _headings(schema: pa.Schema, shown: list[str]) -> list[str]:
    """The key `a/b` keeps its name, and the field `b` of `a` then gets another."""
    headings, taken = [], set(shown)
    for key in shown:
        for name, _ in _flattened(key, pa.array([], schema.field(key).type)):
            while name != key and name in taken:
                name += "_"
            taken.add(name)
            headings.append(name)
    return headings
