"""What all of a lake's Parquet files share: how they are written, and notes in their footers."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from stepwell_integrations.lake.layout import SCHEMAS

_NOTES = b"stepwell"


def written(
    groups: Iterable[pa.Table],
    schema: pa.Schema,
    notes: Mapping[str, Any],
    dictionary: Sequence[str] = (),
    encodings: Mapping[str, str] | None = None,
) -> bytes:
    """Make a file with a row group for each table."""
    with pq.ParquetWriter(
        sink := pa.BufferOutputStream(),
        schema,
        compression="zstd",
        use_dictionary=list(dictionary),
        column_encoding=encodings and dict(encodings),
        # Not of values: statistics ignore NaN, and DuckDB then skips or even replaces it.
        write_statistics=["key", "step", "timestamp"],
        store_schema=False,
        write_page_checksum=True,
        write_batch_size=1 << 14,
    ) as writer:
        for group in groups:
            writer.write_table(group)
        packed = zlib.compress(orjson.dumps(notes, option=orjson.OPT_SERIALIZE_NUMPY))
        writer.add_key_value_metadata({_NOTES: base64.b64encode(packed)})
    content: bytes = sink.getvalue().to_pybytes()
    return content


def from_rows(
    table: str, rows: Sequence[Mapping[str, Any]], notes: Mapping[str, Any] | None = None
) -> bytes:
    """Make a file of a few rows, whose times are microseconds.

    They go by way of JSON, since Arrow's own conversion imports pandas if it is installed.
    """
    import pyarrow.json

    schema = SCHEMAS[table]
    plain = pa.schema(
        (f.name, pa.int64() if pa.types.is_timestamp(f.type) else f.type) for f in schema
    )
    lines = b"\n".join(orjson.dumps({name: row[name] for name in schema.names}) for row in rows)
    found = pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(plain),
    )
    return written([found.cast(schema)], schema, notes or {})


def opened(content: bytes, dictionary: Sequence[str] | None = None) -> pq.ParquetFile:
    return pq.ParquetFile(
        pa.BufferReader(content), read_dictionary=dictionary, page_checksum_verification=True
    )


def notes_of(file: pq.ParquetFile) -> dict[str, Any] | None:
    """None for a file from before lakes could be read back."""
    packed = (file.metadata.metadata or {}).get(_NOTES)
    return packed and json.loads(zlib.decompress(base64.b64decode(packed)))
