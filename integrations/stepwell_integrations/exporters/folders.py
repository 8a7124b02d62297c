"""Where an export goes, and how it gets there whole."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import stepwell

# Whoever names one of these expects a file. Other endings, as in `lr0.1`, may be a folder's.
_FILE_ENDINGS = """7z arrow avro bmp bz2 csv db doc docx duckdb eps feather gif gz h5 hdf5 htm html
ipynb jpeg jpg json jsonl mat md mp4 ndjson npy npz ods orc parquet pdf pgf pickle pkl png pptx pq
ps pt rds rst sql sqlite sqlite3 svg tar tex tgz tif tiff toml tsv txt webp xls xlsx xml xz yaml yml
zip zst"""
_STAGING = ".stepwell-export-"
_LOCK = "lock"
_UNRESTRICTED = "\\\\?\\"


def destination(to: str, format: str) -> Path:
    """The folder that `to` names."""
    folder = Path(to).expanduser()
    if "://" in to:
        raise stepwell.UsageError(
            f"A {format} export goes to a folder. Only Parquet goes to a URL."
        )
    names_a_file = folder.suffix[1:].lower() in _FILE_ENDINGS.split() and not folder.exists()
    if folder.is_file() or names_a_file:
        raise stepwell.UsageError(
            f"A {format} export is several files: {to!r} must be a folder. For one file, end its "
            "name in .csv, .jsonl or .html and give no format."
        )
    return folder


def unrestricted(folder: Path) -> Path:
    """Spell a folder so that Windows allows any name below it, such as `aux`, and any length."""
    if os.name != "nt" or (path := os.path.abspath(folder)).startswith(_UNRESTRICTED):
        return folder
    return Path(_UNRESTRICTED + ("UNC" + path[1:] if path.startswith("\\\\") else path))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place to write files. They move into `folder` only once every one is whole."""
    import shutil
    import tempfile

    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob(f"{_STAGING}*"):
        with suppress(OSError):  # another export cleared it first, or it is another user's
            if not earlier.is_symlink() and _is_abandoned(earlier):
                shutil.rmtree(earlier)
    with (
        tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder, ignore_cleanup_errors=True) as own,
        _try_lock(Path(own)),
    ):
        (files := Path(own, "files")).mkdir()
        yield files
        _move_into(str(files), folder)


def _is_abandoned(place: Path) -> bool:
    """Tell whether the export that staged files here was killed."""
    age = time.time() - place.stat().st_mtime
    # Files come after the lock. Without any, its export may be about to take it.
    if age < 60 and all(name.startswith(_LOCK) for name in os.listdir(place)):
        return False
    with _try_lock(place) as is_free:
        return is_free or age > 7 * 24 * 3600  # where there are no locks, only age can tell


@contextmanager
def _try_lock(place: Path) -> Iterator[bool]:
    """Take a lock that ends with its process. SQLite has one on every platform."""
    with ExitStack() as stack:
        try:
            db = stack.enter_context(closing(sqlite3.connect(place / _LOCK, timeout=0)))
            db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error:
            is_held = False
        else:
            is_held = True
        yield is_held


def _move_into(source: str, folder: Path) -> None:
    for entry in list(os.scandir(source)):
        target = folder / entry.name
        if entry.is_dir() and target.is_dir():
            _move_into(entry.path, target)
        else:
            os.replace(entry.path, target)
