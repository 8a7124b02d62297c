"""Turns what was passed to `log_artifact` into the files to store."""

import os

from stepwell.features.artifacts import manifests
from stepwell.features.artifacts.artifact import Artifact, FilePath
from stepwell.kernel.errors import UsageError
from stepwell.kernel.storage.location import Location


def as_artifact(source: Artifact | FilePath, name: str | None, type: str | None) -> Artifact:
    if isinstance(source, Artifact):
        if name not in (None, source.name) or type not in (None, source.type):
            raise UsageError("An Artifact has its own name and type. Pass these only with a path.")
        return source
    path = os.path.abspath(os.path.expanduser(source))
    if not os.path.exists(path):
        raise UsageError(f"There is no file or folder at {path}.")
    own_name = manifests.NOT_IN_NAMES.sub("-", os.path.basename(path))
    artifact = Artifact(name or own_name, type or "unspecified")
    (artifact.add_dir if os.path.isdir(path) else artifact.add_file)(path)
    return artifact


def without_own_files(files: dict[str, str], location: Location) -> dict[str, str]:
    """A folder may contain the store. Even to open its database would drop SQLite's locks."""
    stores = (location.artifacts / "blobs", location.artifacts / "staging")
    folders = tuple(f"{each}{os.sep}" for each in (location.journals, location.cache, *stores))
    own = set(map(str, (location.lock, *location.database_files)))
    return {
        path: source
        for path, source in files.items()
        if source not in own and not source.startswith(folders)
    }


def checked_size(artifact: Artifact, files: dict[str, str]) -> int:
    if not (paths := files.keys() | artifact._references.keys()):
        raise UsageError(f"The artifact {artifact.name!r} has no files. Add some first.")
    manifests.check_paths_fit_together(paths)
    try:
        return sum(map(os.path.getsize, files.values()))
    except OSError as error:
        raise UsageError(f"{error.filename} must stay in place until it is logged.") from error
