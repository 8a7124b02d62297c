"""Where things lie in a lake, the columns of its tables, and which files hold each row once."""

import re
import time
import zlib
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar
from urllib.parse import quote, unquote

import pyarrow as pa

from stepwell_integrations.lake.store import Entry, Store

_TEXT, _INT, _TIME = pa.string(), pa.int64(), pa.timestamp("us", "UTC")
_ROW = {"run_name": _TEXT, "step": _INT, "timestamp": _TIME}
_VALUE = {"log_id": _TEXT, "key": _TEXT, "value": pa.float64(), "json": _TEXT}


def _texts(names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names.split(), _TEXT)


SCHEMAS = {
    "metrics": pa.schema(_ROW | _VALUE),
    "system_metrics": pa.schema({"run_name": _TEXT, "timestamp": _TIME} | _VALUE),
    "alerts": pa.schema(_ROW | _texts("alert_id level title text")),
    "traces": pa.schema(
        _ROW | _texts("id key") | {"trace_index": _INT} | _texts("messages metadata spans")
    ),
    "records": pa.schema(_ROW | _texts("log_id kind payload")),
    "runs": pa.schema(
        _texts("run_name status run_group parent_id error")
        | {"tags": pa.list_(_TEXT), "created_at": _TIME, "attempts": _INT}
        | _texts("config summary")
    ),
    "artifacts": pa.schema(
        _texts("direction name type manifest_digest")
        | {"version": _INT, "size_bytes": _INT, "aliases": pa.list_(_TEXT)}
        | _texts("manifest metadata")
    ),
}
ROW_TABLES = ("metrics", "system_metrics", "alerts", "traces", "records")
OTHER = "other"  # the stream of rows whose ids name no writer. Their position is their time
MANY_FILES = 45  # small files in a row, at which those of a running run are merged

_MERGING = "_stepwell/merging"
_LATELY = 600.0  # longer than a merge takes, and than clocks differ
_OLD_SPAN, _HOUR = 10**7, 3600 * 10**6
_NAME = re.compile(r"(\w+?)_(-?\d+)_(-?\d+)_(\d+)_(\d+)_(-?\d+)_([0-9a-f]+)\.parquet")
_OLD_NAME = re.compile(r"(?:([0-9a-f]{16})-)?(-?\d+)\.parquet")
_FOLDERS = re.compile(r"(\w+)/project=([^/]+)/run_id=([^/]+)/([^/]+)$")
# What Spark would read as a number, a date or nothing.
_TYPED = re.compile(
    r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?[fd]?|0x[\da-f.]+p[-+]?\d+[fd]?|nan|inf(inity)?)"
    r"|[-+]?\d{4,}-\d\d?(-\d.*)?|null|__HIVE_DEFAULT_PARTITION__",
    re.IGNORECASE | re.ASCII,
)

Result = TypeVar("Result")


class DataFile(NamedTuple):
    """A file of one run's rows, from one stream, at the positions `first` to `last`."""

    name: str
    size: int
    table: str
    project: str
    run_id: str
    stream: str
    first: int
    last: int
    rows: int | None = None  # None in a file from before lakes could be read back
    values: int = 0
    step: int = 0  # the highest
    tag: str = ""  # of the run's name in it

    @property
    def is_staged(self) -> bool:
        return self.name.startswith(_MERGING)


def partition(text: str) -> str:
    """Spell a value in a folder's name so that every engine reads that text.

    Spark infers types before it unescapes, and unescapes each byte as a character.
    """
    spelled = "".join(each if each > "\x9f" else quote(each, safe="") for each in text)
    is_typed = _TYPED.fullmatch(text) and not spelled.startswith("%")
    return f"%{ord(text[0]):02X}{spelled[1:]}" if is_typed else spelled


def folder_of(table: str, project: str | None = None, run_id: str | None = None) -> str:
    return _folder(partition, table, project, run_id)


def folders_of(table: str, project: str | None = None, run_id: str | None = None) -> list[str]:
    """The folder, and after it its older spelling, if that differs."""
    older = _folder(lambda text: quote(text, safe=""), table, project, run_id)
    return list(dict.fromkeys([folder_of(table, project, run_id), older]))


def _folder(spell: Callable[[str], str], table: str, project: str | None, run: str | None) -> str:
    levels = (("project", project), ("run_id", run))
    return "/".join([table, *(f"{name}={spell(v)}" for name, v in levels if v is not None)])


def own_folder(area: str, project: str) -> str:
    """A project's folder among those that only Stepwell reads."""
    return f"_stepwell/{area}/{quote(project, safe='')}"


def old_ledger(project: str) -> str:
    """A file that only exports from before lakes could be read back have left."""
    return f"_stepwell/{quote(project, safe='')}.json"


def media_name(project: str, name: str) -> str:
    return f"media/{project}/{name}"


def blob_name(project: str, digest: str) -> str:
    return f"blobs/{project}/{digest}"


def staged_name(name: str) -> str:
    return f"{_MERGING}/{name}"


def merge_mark(table: str) -> str:
    """A file that is written anew before each merge in a table."""
    return f"{_MERGING}/{table}/last"


def name_tag(run_name: str) -> str:
    return f"{zlib.crc32(run_name.encode()):08x}"


def file_name(file: DataFile) -> str:
    return "_".join(map(str, file[5:])) + ".parquet"


def run_of(name: str) -> tuple[str, str] | None:
    """The project and run id that a file of a table belongs to."""
    found = _FOLDERS.search(name)
    return found and (unquote(found[2]), unquote(found[3]))


def data_file(entry: Entry) -> DataFile | None:
    """Read what a file's name says. None if it is no file of rows."""
    if not (place := _FOLDERS.search(entry.name)):
        return None
    where = entry.name, entry.size, place[1], unquote(place[2]), unquote(place[3])
    if found := _NAME.fullmatch(place[4]):
        stream, *numbers, tag = found.groups()
        return DataFile._make([*where, stream, *map(int, numbers), tag])
    if found := _OLD_NAME.fullmatch(place[4]):
        span, number = _OLD_SPAN if found[1] else _HOUR, int(found[2])
        return DataFile(*where, found[1] or OTHER, number * span, (number + 1) * span - 1)
    return None


def all_files(
    store: Store, table: str, project: str | None = None, run_id: str | None = None
) -> list[DataFile]:
    """List a table's files, with those that hold rows of others too.

    A merge that falls into the first listing has its result either staged, or in the second.
    """

    def listed(folders: Iterable[str]) -> dict[str, Entry]:
        return {entry.name: entry for folder in folders for entry in store.list(folder)}

    began, folders = time.time(), folders_of(table, project, run_id)
    found = listed(folders)
    staged = listed([staged_name(folders[0])])
    mark = store.find(merge_mark(table))
    if staged.keys() - {merge_mark(table)} or (mark and mark.modified > began - _LATELY):
        found |= listed(folders)
    kept = (entry for name, entry in staged.items() if name[len(_MERGING) + 1 :] not in found)
    return list(filter(None, map(data_file, [*found.values(), *kept])))


def data_files(
    store: Store, table: str, project: str | None = None, run_id: str | None = None
) -> list[DataFile]:
    """List the files that hold each row once. A merge may remove one before it is read."""
    return without_overlaps(all_files(store, table, project, run_id))


def without_overlaps(files: Iterable[DataFile]) -> list[DataFile]:
    """Of files that may share a row, keep the fullest."""
    streams: dict[tuple[str, ...], list[DataFile]] = defaultdict(list)
    for file in files:
        streams[file[2:6]].append(file)
    chosen: list[DataFile] = []
    for _, candidates in sorted(streams.items()):
        kept: list[DataFile] = []
        for file in sorted(candidates, key=lambda f: (-(f.rows or 0), f.first - f.last, f.name)):
            at = bisect(kept, file.last, key=lambda each: each.first)
            if not at or kept[at - 1].last < file.first:
                kept.insert(at, file)
        chosen += kept
    return chosen


def despite_merges(read: Callable[[], Result], tries: int = 5) -> Result:
    """Call a function that lists files and reads them, again if one of them has gone."""
    for attempt in range(tries - 1):
        try:
            return read()
        except FileNotFoundError:
            time.sleep(0.05 * 2**attempt)
    return read()
