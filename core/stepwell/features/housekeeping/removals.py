"""What a deletion takes, and asking whether it may."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from stepwell.kernel.errors import UsageError


class Removal(NamedTuple):
    kind: str  # "run", "version", "project", "database", "media", "blobs", "leftovers" or "cache"
    what: str
    size: int = 0  # the bytes that it frees

    def __str__(self) -> str:
        return f"{self.what} ({readable_size(self.size)})" if self.size else self.what


# Sees what would go, and says whether it should.
Approve = Callable[[list[Removal]], bool]

_FILE_NOUNS = {
    "media": "media file",
    "blobs": "artifact file",
    "leftovers": "unfinished file",
    "cache": "cache file",
}


def of_files(kind: str, paths: Iterable[str | os.PathLike[str]]) -> list[Removal]:
    """One removal, or none if none of the files is there."""
    sizes = []
    for path in paths:
        with suppress(OSError):
            sizes.append(os.lstat(path).st_size)
    return [Removal(kind, counted(len(sizes), _FILE_NOUNS[kind]), sum(sizes))] if sizes else []


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def ask(removals: list[Removal], skip_with: str) -> bool:
    import click

    if not is_interactive():
        raise UsageError(f"This would delete {listed(removals)}. Pass {skip_with} to go ahead.")
    lines = "".join(f"\n  {removal}" for removal in removals)
    return click.confirm(f"This deletes, for good:{lines}\nGo ahead?", err=True)


def listed(removals: list[Removal]) -> str:
    return "; ".join(map(str, removals))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def readable_size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
