"""`save()`: copies of files, kept with a project."""

import os
from pathlib import Path

from stepwell.features.media.folder import (
    SAVED_FILES,
    media_folder,
    run_folder_name,
    store_saved_file,
)
from stepwell.kernel.notices import notify
from stepwell.kernel.storage.location import Location, make_folder

PathLike = str | os.PathLike[str]


def own_folder(location: Location, run_id: str) -> Path:
    folder = media_folder(location) / SAVED_FILES / run_folder_name(run_id)
    make_folder(folder)
    return folder


def save_files(
    location: Location, pattern: PathLike, base_path: PathLike | None, run_id: str | None = None
) -> list[str]:
    """Copy files to a run's own folder, or else the project's. A failure is only a warning."""
    own = run_folder_name(run_id) if run_id else ""
    base = Path(os.path.abspath(os.path.expanduser(base_path or ".")))
    files = _matching(os.path.expanduser(pattern), location)
    if not files:
        notify(f"save() found no file that matches {os.fspath(pattern)!r}.")
    # Files outside the base keep the part of their path that tells them apart.
    outside = [file.parent for file in files if not _is_below(file, base, location)]
    other_base = Path(os.path.commonpath(outside)) if outside else base
    copies = []
    for file in files:
        if file.is_relative_to(_media_root(location) / SAVED_FILES / own):
            copies.append(str(media_folder(location) / file.relative_to(_media_root(location))))
            continue
        name = file.relative_to(base if _is_below(file, base, location) else other_base)
        try:
            copies.append(str(store_saved_file(location, file, own / name)))
        except OSError as error:
            notify(f"Cannot save {file}: {error}.")
    return copies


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
