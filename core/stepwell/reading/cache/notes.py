"""Small results about each run, such as its summary, kept beside the segments."""

import zlib
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepwell.reading.cache import checked_files

if TYPE_CHECKING:
    from stepwell.reading.cache.table import CachedTable

_FILES = 32  # so that one live run does not have all the others read and written again

Note = tuple[Any, list[bytes]]  # a JSON value, and pieces of bytes
_File = dict[tuple[str, str], Note]


class Notes:
    """A run can have several notes on one topic, each under a name."""

    def __init__(self, table: "CachedTable", topic: str) -> None:
        self._table = table
        self._topic = topic
        self._files: dict[int, _File] = {}
        self._changed: set[int] = set()

    def get(self, run_id: str, name: str = "") -> Note | None:
        return self._files[self._loaded(run_id)].get((run_id, name))

    def put(self, run_id: str, name: str, note: Note) -> None:
        self._changed.add(number := self._loaded(run_id))
        self._files[number][run_id, name] = note

    def save(self) -> None:
        for number in self._changed:
            notes, runs = self._files[number].items(), self._table.entries_by_run
            _save(self._path(number), {key: note for key, note in notes if key[0] in runs})
        self._changed.clear()

    def _loaded(self, run_id: str) -> int:
        if (number := zlib.crc32(run_id.encode()) % _FILES) not in self._files:
            self._files[number] = _load(self._path(number))
        return number

    def _path(self, number: int) -> Path:
        return self._table.folder / f"{self._topic}-{number}{checked_files.NOTES}"


def _save(path: Path, notes: _File) -> None:
    """Write a line that lists the notes, then their pieces. Equal pieces are written once."""
    pieces: dict[bytes, int] = {}
    listed = [
        [*key, value, [pieces.setdefault(piece, len(pieces)) for piece in own]]
        for key, (value, own) in notes.items()
    ]
    body = b"".join(pieces)
    header = [listed, list(map(len, pieces)), zlib.crc32(body)]
    checked_files.publish(path, [checked_files.sealed(header, path.name), body])


def _load(path: Path) -> _File:
    try:
        with path.open("rb") as file:
            listed, sizes, checksum = checked_files.unsealed(file.readline(), path.name)
            body = file.read()
    except (OSError, checked_files.DamagedError):
        return {}
    if zlib.crc32(body) != checksum:
        return {}
    pieces = [body[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]
    return {(run, name): (value, [pieces[at] for at in own]) for run, name, value, own in listed}
