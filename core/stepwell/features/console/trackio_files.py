"""Finds the files in which Trackio keeps a run's output."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from stepwell.features.media.folder import media_folder
from stepwell.kernel.storage.location import Location


def console_files(location: Location, run_ids: Collection[str]) -> list[Path]:
    """List them oldest first. They are named after the hash of the run's id."""
    hashes = {hashlib.sha256(run_id.encode()).hexdigest() for run_id in run_ids}
    logs = media_folder(location).glob("*/console-*.log")
    own = (path for path in logs if hashes.intersection(path.name.split("-")))
    unlinked = (path for path in own if not (path.is_symlink() or path.parent.is_symlink()))
    return sorted(unlinked, key=lambda path: path.name)
