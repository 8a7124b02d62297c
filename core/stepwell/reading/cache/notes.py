"""Small results about each run, such as its summary, kept beside the segments."""

import zlib
from typing import TYPE_CHECKING, Any

from stepwell.reading.cache import checked_files

if TYPE_CHECKING:
    from stepwell.reading.cache.table import CachedTable

_FILES = 32  # so that one live run does not have all the others read and written again


class Notes:
    def __init__(self, table: "CachedTable", topic: str) -> None:
        self._table = table
        self._topic = topic
        self._files: dict[str, dict[str, Any]] = {}
        self._changed: set[str] = set()

    def get(self, run_id: str) -> Any:
        return self._files[self._loaded(run_id)].get(run_id)

    def put(self, run_id: str, note: Any) -> None:
        self._changed.add(name := self._loaded(run_id))
        self._files[name][run_id] = note

    def save(self) -> None:
        for name in self._changed:
            kept = {r: n for r, n in self._files[name].items() if r in self._table.entries_by_run}
            checked_files.save(self._table.folder / name, kept)

    def _loaded(self, run_id: str) -> str:
        name = f"{self._topic}-{zlib.crc32(run_id.encode()) % _FILES}{checked_files.NOTES}"
        if name not in self._files:
            self._files[name] = checked_files.load(self._table.folder / name) or {}
        return name
