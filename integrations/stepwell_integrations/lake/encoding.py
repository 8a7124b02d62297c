"""A run's records as files, and its files as the records that an `Intake` takes."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import stepwell
from stepwell.records import Records
from stepwell.remotes.columns import Tag, Values, from_numpy, from_texts, to_numpy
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


def decode(file: DataFile, content: bytes) -> list[Records]:
    return list(pieces.as_records(file.table, piece_in(file, content)))


def read_records(store: Store, file: DataFile) -> list[Records]:
    return decode(file, store.get(file.name))


def run_records(
    store: Store, project: str, run_id: str, skip: Callable[[DataFile], bool] = lambda file: False
) -> Iterator[Records]:
    """Read all of a run's rows and other records. After a merge meanwhile, some may come again."""
    for table in layout.ROW_TABLES:
        done: set[str] = set()
        for tries_left in reversed(range(5)):
            try:
                for file in layout.data_files(store, table, project, run_id):
                    if file.name not in done and not skip(file):
                        yield from read_records(store, file)
                        done.add(file.name)
                break
            except FileNotFoundError:
                if not tries_left:
                    raise


def add_to(run: "IncomingRun", records: Records) -> None:
    if records.kind != "traces":
        run.add_records(records.kind, *records.columns)
        return
    for id, step, time, payload in zip(*records.columns, strict=True):
        trace = json.loads(payload)
        key, index, log_id = map(trace.pop, ("key", "index", "log_id"))
        run.add_trace(id, key, step, time, pieces.dump(trace), index, log_id)


def numbers_file(
    run_name: str,
    writer: str,
    first: int,
    steps: NDArray[Any],
    micros: NDArray[Any],
    numbers: Mapping[str, NDArray[np.float64]],
) -> tuple[str, bytes]:
    """Make a file of metrics from rows that all have these keys. Its name has no folder."""
    count, size = len(steps), len(steps) * len(numbers)
    ids = from_texts([f"{writer}-{number:012d}" for number in range(first, first + count)])
    rows = pa.table({"id": ids, "step": from_numpy(steps), "time": from_numpy(micros)})
    values = Values(
        list(zip(numbers)),
        np.arange(len(numbers), dtype=np.int32).repeat(count),
        np.tile(np.arange(count, dtype=np.int32), len(numbers)),
        np.concatenate(list(numbers.values())),
        np.full(size, Tag.FLOAT, np.uint8),
        pa.nulls(size, pa.string()),
    )
    file, content = encode("metrics", "", "", run_name, Piece(rows, values))
    return layout.file_name(file), content
