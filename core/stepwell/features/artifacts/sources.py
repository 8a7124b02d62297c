"""Turns what was passed to `log_artifact` into the files to store."""

import os

from stepwell.features.artifacts import manifests
from stepwell.features.artifacts.artifact import Artifact, FilePath
from stepwell.kernel.errors import UsageError


def as_artifact(source: Artifact | FilePath, name: str | None, type: str | None) -> Artifact:
    if isinstance(source, Artifact):
        if name not in (None, source.name) or type not in (None, source.type):
            raise UsageError("An Artifact has its own name and type. Pass these only with a path.")
        return source
    path = os.path.abspath(os.path.expanduser(source))
    if not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError(f"There is no file or folder at {path}.")
    own_name = manifests.NOT_IN_NAMES.sub("-", os.path.basename(path))
    artifact = Artifact(name or own_name, type or "unspecified")
    # They are logged at once, so they need no snapshots.
    files = artifact._files_in(path, "") if os.path.isdir(path) else {os.path.basename(path): path}
    artifact._add(files, artifact._files)
    return artifact


def check_paths(artifact: Artifact, files: dict[str, str]) -> None:
    if not (paths := files.keys() | artifact._references.keys()):
        raise UsageError(f"The artifact {artifact.name!r} has no files. Add some first.")
    manifests.check_paths_fit_together(paths)
