"""Fetches the small files of running runs before a query starts.

Their writers keep merging them away. Among many such runs, a query would always miss one.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from stepwell_integrations.lake import layout
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.store import Store, in_parallel
from stepwell_integrations.lake.writer import FULL

_TRIES = 3


class Found(NamedTuple):
    file: DataFile
    content: bytes | None = None  # if it has been fetched

    @property
    def owner(self) -> tuple[str, str]:
        return self.file.project, self.file.run_id


def fetch_live(
    store: Store, files: list[DataFile], live: Collection[tuple[str, str]], budget: int
) -> list[Found]:
    """Fetch up to `budget` bytes of the `live` runs, the smallest files of each first."""
    found, by_run = [], defaultdict(list)
    for each in map(Found, files):
        if each.owner in live:
            by_run[each.owner].append(each.file)
        else:
            found.append(each)
    fetch = partial(_fetch_run, store, budget // max(len(by_run), 1))
    return found + [each for own in in_parallel(fetch, [*by_run.values()]) for each in own]


def _fetch_run(store: Store, budget: int, files: list[DataFile]) -> list[Found]:
    folder = files[0].table, files[0].project, files[0].run_id
    for _ in range(_TRIES):
        with suppress(FileNotFoundError):
            return _fetch(store, budget, files)
        files = layout.data_files(store, *folder)
    return [*map(Found, files)]


def _fetch(store: Store, budget: int, files: list[DataFile]) -> list[Found]:
    found = []
    for file in sorted(files, key=lambda file: file.size):
        budget -= file.size
        is_left = budget < 0 or file.values > FULL // 2  # such a one is not merged again
        found.append(Found(file, None if is_left else store.get(file.name)))
    return found
