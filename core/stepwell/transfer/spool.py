"""Holds records until their run is whole: in memory at first, then in a file without a name."""

from pathlib import Path
from typing import IO, NamedTuple

from stepwell.transfer.delivery import Item, as_line, from_line

_MEMORY = 48 << 20


class Held(NamedTuple):
    item: Item | None
    weight: int  # about the bytes that it adds to the database
    offset: int = 0
    length: int = 0


class Spool:
    def __init__(self, folder: Path) -> None:
        """`folder` is on the project's own disk: /tmp may be tiny."""
        self._folder = folder
        self._in_memory = 0
        self._file: IO[bytes] | None = None

    def put(self, item: Item, weight: int) -> Held:
        if self._in_memory + weight <= _MEMORY:
            self._in_memory += weight
            return Held(item, weight)
        import tempfile

        self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        offset = self._file.seek(0, 2)
        return Held(None, weight, offset, self._file.write(as_line(item)))

    def take(self, held: Held) -> Item:
        if held.item is None:
            return next(from_line(self.take_line(held)))
        self._in_memory -= held.weight
        return held.item

    def take_line(self, held: Held) -> bytes:
        if held.item is not None:
            return as_line(self.take(held))
        assert self._file
        self._file.seek(held.offset)
        return self._file.read(held.length)

    def close(self) -> None:
        if self._file:
            self._file.close()
