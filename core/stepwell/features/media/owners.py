"""Which attempts have stored files in a project. Its own database knows every one of them."""

from contextlib import suppress
from pathlib import Path

from stepwell.kernel.storage.location import Location, list_folder, make_folder


def note_owner(location: Location, attempt_id: str) -> None:
    """Record that this attempt is about to store files."""
    with suppress(OSError):  # storing the file reports a full disk
        make_folder(_folder(location))
        (_folder(location) / attempt_id).touch()


def owners(location: Location) -> set[str]:
    return set(list_folder(_folder(location)))


def _folder(location: Location) -> Path:
    return location.artifacts / "owners"
