"""A run's records as files, and its files as the records that an `Intake` takes."""

import json
import zlib
from typing import TYPE_CHECKING

import pyarrow as pa

import stepwell
from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes.columns import to_numpy
from stepwell_integrations.lake import layout, pieces, record_files, value_files
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.pieces import VALUE_TABLES, Piece
from stepwell_integrations.lake.store import Store

if TYPE_CHECKING:
    from stepwell import IncomingRun


class DamagedFileError(stepwell.StoreError):
    """A file's content cannot be read."""


def encode(
    table: str, project: str, run_id: str, run_name: str, piece: Piece
) -> tuple[DataFile, bytes]:
    """Make the file of one stream's rows, which are in order."""
    [stream], positions = pieces.streams_of(piece.rows)
    content = (value_files if piece.values else record_files).encode(table, run_name, piece)
    file = DataFile(
        *("", len(content), table, project, run_id, stream),
        *(int(positions[0]), int(positions[-1]), len(piece), weight_of(piece)),
        *(int(to_numpy(piece.column("step")).max()), layout.name_tag(run_name)),
    )
    name = f"{layout.folder_of(table, project, run_id)}/{layout.file_name(file)}"
    return file._replace(name=name), content


def weight_of(piece: Piece) -> int:
    """Count a piece's values. Text counts as one for each 32 bytes, so that this bounds memory."""
    if not piece.values:
        return int(piece.rows["payload"].nbytes) // 32 + len(piece)
    texts = piece.values.texts
    text_bytes = 0 if texts.null_count == len(texts) else texts.nbytes - 4 * len(texts)
    return max(len(texts) + int(text_bytes) // 32, len(piece))


def piece_in(file: DataFile, content: bytes) -> Piece:
    try:
        if file.table in VALUE_TABLES:
            return value_files.decode(content)
        return record_files.decode(file.table, content)
    except (pa.ArrowException, OSError, ValueError, LookupError, zlib.error) as error:
        raise DamagedFileError(f"The lake's file {file.name} is damaged: {error}") from None


def read_records(store: Store, file: DataFile) -> list[Records]:
    return list(pieces.as_records(file.table, piece_in(file, store.get(file.name))))


def add_to(run: "IncomingRun", records: Records) -> None:
    if records.kind != "traces":
        run.add_records(records.kind, *records.columns)
        return
    for id, step, time, payload in zip(*records.columns, strict=True):
        trace = json.loads(payload)
        key, index, log_id = map(trace.pop, ("key", "index", "log_id"))
        run.add_trace(id, key, step, time, pieces.dump(trace), index, log_id)
