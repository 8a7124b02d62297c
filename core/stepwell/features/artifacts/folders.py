"""Lists the files of a folder that is to become an artifact."""

import os
from collections.abc import Iterator

from stepwell.kernel.errors import UsageError


def files_under(folder: str) -> Iterator[tuple[str, str]]:
    """Yield each file's `/`-separated path within `folder`, and its path on disk.

    Links are followed: a model in the Hugging Face cache consists of nothing else.
    """
    waiting = [("", folder, {os.path.realpath(folder)})]
    while waiting:
        prefix, place, above = waiting.pop()
        with os.scandir(place) as entries:
            for entry in entries:
                if entry.is_file():
                    yield prefix + entry.name, entry.path
                elif entry.is_dir():
                    if (real := os.path.realpath(entry.path)) not in above:
                        waiting.append((f"{prefix}{entry.name}/", entry.path, above | {real}))
                elif not os.path.exists(entry.path):
                    raise UsageError(f"{entry.path} is a link to nothing. Repair or remove it.")
