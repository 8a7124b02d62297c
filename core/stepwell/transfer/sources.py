"""Opens another Stepwell's or Trackio's database, and leaves it as it is."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from stepwell.kernel.errors import UsageError
from stepwell.kernel.journal.format import OWNER_SUFFIX
from stepwell.kernel.state import replay
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location, list_folder


@contextmanager
def opened(file: Path, target: Location) -> Iterator[sqlite3.Connection]:
    source = Location(file.absolute().parent, file.stem)
    source.database = file.absolute()
    if file.exists() and target.database.exists() and file.samefile(target.database):
        raise UsageError(f"{file} is the project {target.project!r} itself. Name another.")
    if list_folder(source.journals) or source.on_network:  # where reading holds up its writers
        import tempfile

        with tempfile.TemporaryDirectory(prefix=".import-", dir=target.folder) as folder:
            copy = Location(Path(folder), source.project)
            _copy(source, copy)
            replay.replay(copy)
            with database.reading(copy) as db:
                yield db
    else:
        with database.reading(source) as db:
            yield db


def _copy(source: Location, copy: Location) -> None:
    """Journals first: a live writer trims one only when its rows are in the database."""
    import shutil

    copy.create_folders()
    for name in sorted(list_folder(source.journals)):
        path = source.journals / name
        # Without its owner file, a journal counts as abandoned.
        if not (name.endswith(OWNER_SUFFIX) or path.is_symlink()) and path.is_file():
            with suppress(FileNotFoundError):
                shutil.copyfile(path, copy.journals / name)
    if source.database.exists():
        with database.reading(source) as db, closing(sqlite3.connect(copy.database)) as duplicate:
            duplicate.execute("PRAGMA synchronous = OFF")
            db.backup(duplicate)
