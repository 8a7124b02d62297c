"""Whether a project's database is the one that its files belong to."""

import os
from contextlib import suppress

from stepwell.features.housekeeping.activity import open_attempts
from stepwell.features.media.owners import owners
from stepwell.kernel.errors import StoreError
from stepwell.kernel.records.model import parse_time
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location

_BEGINNING = """SELECT min(time) FROM (SELECT min(started_at) AS time FROM stepwell_attempts
    UNION SELECT min(created_at) FROM configs UNION SELECT min(created_at) FROM artifacts)"""


def refuse_other_database(location: Location, unnamed: list[str]) -> None:
    """Raise if the files that this database does not name may be named by another."""
    if unnamed and (doubt := _doubt(location, unnamed)):
        raise StoreError(
            f"{location.database} {doubt}, so gc cannot tell which of them are in use. Put back "
            "or import the database that they belong to. To give them up, import this project "
            "under another name and delete it."
        )


def _doubt(location: Location, unnamed: list[str]) -> str | None:
    if not location.database.exists():
        return "is missing, though the project has files"
    # In this order, since an attempt goes from its journal to the database.
    unknown = owners(location) - {attempt.id for attempt in open_attempts(location)}
    with database.reading(location) as db:
        unknown -= {key for (key,) in db.execute("SELECT attempt_id FROM stepwell_attempts")}
        (beginning,) = db.execute(_BEGINNING).fetchone()
    if unknown or not beginning:
        return "does not know every run that has stored files here"
    # Imports, a server's clients and earlier versions leave no list of owners.
    if any(_is_older(path, parse_time(beginning).timestamp()) for path in unnamed):
        return "is newer than some of the project's files"
    return None


def _is_older(path: str, time: float) -> bool:
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        return max(status.st_ctime, status.st_mtime) < time
    return False
