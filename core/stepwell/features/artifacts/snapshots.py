"""Copies of an artifact's files, taken as they are added. Logging links them into the store."""

import os
import weakref
from collections.abc import Mapping

from stepwell.features.artifacts import copying
from stepwell.features.artifacts.blobs import Copy, Staging
from stepwell.kernel.storage.location import Location, data_folder
from stepwell.kernel.tracking.current import current_run

_NO_PROJECT = ".unlogged"  # a name that no project can have


class Snapshots:
    def __init__(self) -> None:
        self.copies: dict[str, Copy] = {}  # by their path in the artifact
        self.fault: OSError | None = None  # why some could not be taken
        self._staging: Staging | None = None

    def take(self, files: Mapping[str, str], name: str) -> None:
        """Copy files to where the current run would store them."""
        run = current_run()
        location = run._location if run else Location(data_folder(), _NO_PROJECT)
        files = without_own_files(files, location)
        try:
            if self._staging is None:
                self._staging = Staging(location)
                weakref.finalize(self, _remove, self._staging, os.getpid())
            self.copies |= copying.copy_in(self._staging, files, name)
        except OSError as error:  # training goes on, and logging reports it
            self.fault = error

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_staging": None}


def without_own_files(files: Mapping[str, str], location: Location) -> dict[str, str]:
    """Leave out the store itself. Even to open its database would drop SQLite's locks."""
    unlogged = Location(location.folder, _NO_PROJECT).artifacts
    stores = (*(location.artifacts / name for name in ("blobs", "staging", "owners")), unlogged)
    folders = tuple(f"{each}{os.sep}" for each in (location.journals, location.cache, *stores))
    own = set(map(str, (location.lock, *location.database_files)))
    return {
        path: source
        for path, source in files.items()
        if source not in own and not source.startswith(folders)
    }


def _remove(staging: Staging, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's copies alone
        staging.close()
