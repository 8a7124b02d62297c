"""Cuts the tables that only grow into files, and sends those that have grown.

A row's own id decides its file. So two copies of a run agree on every file, and a run that was
resumed on another machine adds files without replacing any.
"""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import stepwell
from stepwell_integrations.exporters.partitioned.bucket import Bucket, Stamp

COLUMNS = {
    "metrics": ("run_name", "step", "timestamp", "log_id"),
    "system_metrics": ("run_name", "timestamp", "log_id"),
    "alerts": ("run_name", "step", "timestamp", "alert_id", "level", "title", "text"),
    "traces": (
        *("run_name", "step", "timestamp", "id", "key", "trace_index"),
        *("messages", "metadata", "spans"),
    ),
}

_SEQUENCED = r"^[0-9a-f]{16}-\d{12}$"  # a writer, and the row's number
_DIGITS_WITHIN_FILE = 7  # numbers skip a million at each journal segment, so this is ten of those
_HOUR = 3600 * 10**6


class Part(NamedTuple):
    run_id: str
    name: str


def folder_of(table: str, project: str, run_id: str | None = None) -> str:
    folder = f"{table}/project={quote(project, safe='')}"
    return folder if run_id is None else f"{folder}/run_id={quote(run_id, safe='')}"


def writer(file: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        use_dictionary=["run_name", "key", "level", "log_id", "timestamp"],
        # Not of values: statistics ignore NaN, and DuckDB then skips or even replaces it.
        write_statistics=["key", "step", "timestamp"],
    )


def send_table(
    snapshot: "stepwell.ProjectSnapshot", table: str, bucket: Bucket, scratch: Path
) -> None:
    names = {run.id: run.name for run in snapshot.runs}
    counts: Counter[Part] = Counter()
    for batch in snapshot.batches(table):
        parts, codes = _parts_of(batch.rows)
        counts.update(dict(zip(parts, np.bincount(codes).tolist(), strict=True)))
    stale: dict[Part, tuple[str, Stamp, Path]] = {}
    for part, count in counts.items():
        path = f"{folder_of(table, snapshot.name, part.run_id)}/{part.name}.parquet"
        stamp = Stamp(count, f"{count} {names.get(part.run_id)}")
        if part.run_id in names and bucket.lacks(path, stamp):
            stale[part] = path, stamp, scratch / f"{table}-{len(stale)}"
    left, total = Counter({part: counts[part] for part in stale}), len(stale)
    with ExitStack() as unfinished:
        writers: dict[Part, pq.ParquetWriter] = {}
        for batch in snapshot.batches(table) if stale else ():
            for part, count, piece in _pieces(batch, table, stale):
                path, stamp, file = stale[part]
                if part not in writers:
                    writers[part] = unfinished.enter_context(writer(file, piece.schema))
                writers[part].write_table(piece)
                left[part] -= count
                if not left[part]:
                    writers.pop(part).close()
                    bucket.put(path, file, stamp)
                    del left[part]
                    snapshot.on_progress(table, 1 - len(left) / total)


def _parts_of(rows: pa.Table) -> tuple[list[Part], Any]:
    """The parts, and for each row the index of its own. Other programs' rows go by the hour."""
    ids = rows["alert_id" if "alert_id" in rows.column_names else "log_id"]
    names = pc.utf8_slice_codeunits(ids, 0, -_DIGITS_WITHIN_FILE)
    if not pc.all(ours := pc.match_substring_regex(ids, _SEQUENCED).fill_null(False)).as_py():
        hours = pc.divide(rows["timestamp"].cast(pa.int64()).fill_null(0), _HOUR)
        names = pc.if_else(ours, names, hours.cast(pa.string()))
    coded = pc.binary_join_element_wise(rows["run_id"], names, "/").combine_chunks()
    coded = coded.dictionary_encode()
    parts = [Part(*text.rsplit("/", 1)) for text in coded.dictionary.to_pylist()]
    return parts, np.asarray(coded.indices)


def _pieces(batch: Any, table: str, wanted: dict[Part, Any]) -> list[tuple[Part, int, pa.Table]]:
    """For each wanted part of a batch: how many logged rows it has, and what its file gets."""
    parts, codes = _parts_of(batch.rows)
    if wanted.keys().isdisjoint(parts):
        return []
    counts, content = np.bincount(codes).tolist(), batch.rows.select(COLUMNS[table])
    if batch.values:
        values = batch.values()
        content, codes = content.take(values["row"]), codes[np.asarray(values["row"])]
        for name in ("key", "value", "json"):
            content = content.append_column(name, values[name])
    if len(parts) > 1:
        content = content.take(np.argsort(codes, kind="stable"))
    ends = [0, *np.bincount(codes, minlength=len(parts)).cumsum().tolist()]
    return [
        (part, counts[index], content[ends[index] : ends[index + 1]])
        for index, part in enumerate(parts)
        if part in wanted
    ]
