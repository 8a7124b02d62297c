"""`save()`: copies of files, kept with a project."""

import os
from pathlib import Path
from typing import NamedTuple, TextIO

from stepwell.features.media.folder import (
    SAVED_FILES,
    file_within,
    media_folder,
    run_folder_name,
    store_saved_file,
)
from stepwell.kernel.errors import NotFoundError
from stepwell.kernel.notices import notify
from stepwell.kernel.storage.location import Location, check_project_name, make_folder

PathLike = str | os.PathLike[str]


class Copy(NamedTuple):
    source: Path
    name: Path  # below the folder of saved files


def own_folder(location: Location, run_id: str) -> Path:
    folder = media_folder(location) / SAVED_FILES / run_folder_name(run_id)
    make_folder(folder)
    return folder


def saved_files(location: Location, run_id: str | None = None) -> list[Path]:
    """List the files in a run's own folder, or else all that the project has saved."""
    folder = media_folder(location) / SAVED_FILES / (run_folder_name(run_id) if run_id else "")
    return [Path(within, name) for within, _, names in os.walk(folder) for name in sorted(names)]


def file_state(file: PathLike) -> tuple[int, int] | None:
    """Give what changes when a file does. None if it is gone."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def save_files(
    location: Location, pattern: PathLike, base_path: PathLike | None, run_id: str | None = None
) -> list[str]:
    """Copy files to a run's own folder, or else the project's. A failure is only a warning."""
    if not (copies := planned_copies(location, pattern, base_path, run_id)):
        notify(f"save() found no file that matches {os.fspath(pattern)!r}.")
    return make_copies(location, copies)


def planned_copies(
    location: Location, pattern: PathLike, base_path: PathLike | None, run_id: str | None
) -> list[Copy]:
    own = Path(run_folder_name(run_id) if run_id else "")
    saved = _media_root(location) / SAVED_FILES
    base = Path(os.path.abspath(os.path.expanduser(base_path or ".")))
    files = _matching(os.path.expanduser(pattern), location)
    # Files outside the base keep the part of their path that tells them apart.
    outside = [file.parent for file in files if not _is_below(file, base, location)]
    other_base = Path(os.path.commonpath(outside)) if outside else base

    def name(file: Path) -> Path:
        if file.is_relative_to(saved / own):
            return file.relative_to(saved)
        return own / file.relative_to(base if _is_below(file, base, location) else other_base)

    return [Copy(file, name(file)) for file in files]


def make_copies(location: Location, copies: list[Copy]) -> list[str]:
    made = []
    for source, name in copies:
        try:
            if source != _media_root(location) / SAVED_FILES / name:
                store_saved_file(location, source, name)
            made.append(str(media_folder(location) / SAVED_FILES / name))
        except OSError as error:
            notify(f"Cannot save {source}: {error}.")
    return made


def absolute_pattern(pattern: PathLike) -> str:
    """Make a pattern mean the same after the working folder has changed."""
    import glob

    path = os.path.expanduser(pattern)
    is_literal = os.path.exists(path)
    return os.path.abspath(path if is_literal else os.path.join(glob.escape(os.getcwd()), path))


def run_at(run_path: str, folder: Path, project: str | None) -> tuple[Location, str]:
    """Read W&B's `[entity/][project/]id`."""
    *owners, run_id = run_path.split("/")
    check_project_name(project := owners[-1] if owners else project, folder)
    return Location(folder, str(project)), run_id


def restore_file(
    location: Location, run_id: str, name: str, root: PathLike, replace: bool
) -> TextIO:
    """Copy a run's saved file into `root`, unless it is there already, and open it."""
    import shutil

    source = file_within(media_folder(location) / SAVED_FILES / run_folder_name(run_id), name)
    if source is None:
        raise NotFoundError(f"The run {run_id!r} has saved no file {name!r}.")
    target = Path(root, name)
    if not target.exists() or (replace and not target.samefile(source)):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    return target.open()


def _is_below(file: Path, base: Path, location: Location) -> bool:
    """Tell whether a file is named from `base`. Another run's is not named by the store's path."""
    return file.is_relative_to(base) and _is_saved(file, location) == _is_saved(base, location)


def _media_root(location: Location) -> Path:
    return Path(os.path.abspath(media_folder(location)))


def _is_saved(path: Path, location: Location) -> bool:
    return path.is_relative_to(_media_root(location) / SAVED_FILES)


def _matching(pattern: str, location: Location) -> list[Path]:
    import glob

    if os.path.isfile(pattern):
        return [Path(os.path.abspath(pattern))]
    if os.path.isdir(pattern):
        pattern = os.path.join(glob.escape(pattern), "**")
    found = {Path(os.path.abspath(name)) for name in glob.iglob(pattern, recursive=True)}
    if _is_saved(Path(os.path.abspath(pattern)), location):
        return sorted(filter(Path.is_file, found))
    # With the data folder below the working one, `**` would copy earlier copies again.
    stored = [os.path.abspath(location.folder / name) for name in ("media", "artifacts")]
    return sorted(f for f in found if f.is_file() and not any(map(f.is_relative_to, stored)))
