"""Where an export goes, and how it gets there whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import stepwell

# Whoever names one of these expects a file. Other endings, as in `lr0.1`, may be a folder's.
_FILE_ENDINGS = (
    "arrow csv db feather gz htm html json jsonl parquet pkl sqlite tsv txt xls xlsx zip"
)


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


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place to write files. They move into `folder` only once every one is whole."""
    import tempfile

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".stepwell-export-", dir=folder) as name:
        yield Path(name)
        _move_into(name, folder)


def _move_into(source: str, folder: Path) -> None:
    import os

    for entry in list(os.scandir(source)):
        target = folder / entry.name
        if entry.is_dir() and target.is_dir():
            _move_into(entry.path, target)
        else:
            os.replace(entry.path, target)
