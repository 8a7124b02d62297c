"""Fits a snapshot into what a repository on the Hub holds, before anything is uploaded."""

from collections import Counter
from collections.abc import Mapping

import stepwell
from stepwell_integrations.hub.repository import Content, Repository, size_of

FOLDER_ENTRIES = 10_000
SPACE_BYTES = 950_000_000  # of about 1 GB

_BLOBS = "artifacts/blobs/"
_ELSEWHERE = (
    "Publish it with --dataset-id, or host the folder of `stepwell export --format static`."
)


def fitted(files: Mapping[str, Content], repository: Repository) -> Mapping[str, Content]:
    _refuse_crowded_folders(files)
    return _within_space(files, repository) if repository.kind == "space" else files


def _refuse_crowded_folders(files: Mapping[str, Content]) -> None:
    paths = (name.split("/") for name in files)
    entries = {tuple(parts[: end + 1]) for parts in paths for end in range(len(parts))}
    [(folder, count)] = Counter(entry[:-1] for entry in entries).most_common(1)
    if count > FOLDER_ENTRIES:
        raise stepwell.UsageError(
            f"{'/'.join(folder)} would have {count:,} entries, and a folder on the Hub holds "
            f"{FOLDER_ENTRIES:,}. Use --sdk docker, or host the folder of a static export."
        )


def _within_space(files: Mapping[str, Content], space: Repository) -> Mapping[str, Content]:
    """Leave out the largest new artifact files, which the dashboard only offers for download."""
    sizes = {name: size_of(content) for name, content in files.items()}
    new_blobs = [name for name in files if name.startswith(_BLOBS) and not space.has(name)]
    new_blobs.sort(key=sizes.__getitem__)
    total, left_out = sum(sizes.values()), set()
    while total > SPACE_BYTES and new_blobs:
        left_out.add(name := new_blobs.pop())
        total -= sizes[name]
    if total > SPACE_BYTES:
        raise stepwell.UsageError(
            f"The snapshot takes {total / 1e9:.1f} GB, and a Space holds about 1 GB. {_ELSEWHERE}"
        )
    if left_out:
        stepwell.notify(
            f"Left out the {len(left_out):,} largest artifact file(s), since a Space holds about "
            "1 GB. --dataset-id publishes them all."
        )
    return {name: content for name, content in files.items() if name not in left_out}
