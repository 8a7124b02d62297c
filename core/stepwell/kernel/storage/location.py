"""Where a project's files are."""

import os
import re
import stat
import time
import unicodedata
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from stepwell.kernel.errors import NotFoundError, UsageError, not_found
from stepwell.kernel.storage import mounts

Folder = str | os.PathLike[str] | None

DELIVERY_SUFFIXES = (".import", ".draft")  # of a long import, whole and half written
_MAX_NAME_BYTES = 200
_GROUP_FOLDER = stat.S_ISGID | stat.S_IWGRP
_WINDOWS_DEVICE = r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\..*)?"
# Once one host has used a folder over the network, every host must follow the same rules,
# including the file server, to which the folder looks local.
_NETWORK_MARKER = ".stepwell-network"


def data_folder(folder: Folder = None) -> Path:
    chosen = folder or os.environ.get("STEPWELL_DIR") or os.environ.get("TRACKIO_DIR")
    return Path(chosen).expanduser().absolute() if chosen else user_folder()


def user_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("stepwell", appauthor=False)


def trackio_folder() -> Path:
    """Where Trackio keeps projects unless told otherwise."""
    return Path(os.environ.get("HF_HOME", "~/.cache/huggingface")).expanduser() / "trackio"


def list_folder(folder: Path) -> list[str]:
    """The names in a folder; none if it is missing or unreadable."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def make_folder(folder: Path) -> list[Path]:
    """Make a folder and its parents, shared if theirs is a group's. Returns the new ones."""
    missing = list(takewhile(lambda each: not each.is_dir(), [folder, *folder.parents]))
    for each in reversed(missing):
        each.mkdir(exist_ok=True)
        share_with_group(each)
    return missing


def share_with_group(path: Path) -> None:
    """In a setgid folder that its group can write to, give the group what the owner has."""
    with suppress(OSError):  # it is another user's
        if path.parent.stat().st_mode & _GROUP_FOLDER == _GROUP_FOLDER:
            mode = stat.S_IMODE(path.stat().st_mode)
            if (shared := mode | (mode & stat.S_IRWXU) >> 3) != mode:
                path.chmod(shared)


def project_names(folder: Folder = None) -> list[str]:
    """List the projects with a database, and those that so far have only a journal."""
    folder = data_folder(folder)
    stored = {name[:-3] for name in list_folder(folder) if name.endswith(".db")}
    journals = folder / "journals"
    waiting = {name for name in set(list_folder(journals)) - stored if list_folder(journals / name)}
    return sorted(name for name in stored | waiting if not name.startswith("."))


def trackio_hint(folder: Path) -> str:
    """For someone who has no projects here yet, but has some of Trackio's."""
    if project_names(folder) or not project_names(trackio_folder()):
        return ""
    return f"Trackio has projects in {trackio_folder()}: open them with --dir or STEPWELL_DIR."


def check_project_name(name: object, folder: Path) -> None:
    """Refuse a name that would not be one file, of its own, on every system."""
    if not isinstance(name, str) or not name:
        raise UsageError(f"A project needs a name, such as project='mnist', not {name!r}.")
    if fault := name_fault(name):
        raise UsageError(f"The project name {name!r} {fault}. Choose another name.")
    existing = project_names(folder)
    twins = [other for other in existing if folded_name(other) == folded_name(name)]
    if twins and name not in twins:
        raise UsageError(
            f"The project name {name!r} differs from the existing {twins[0]!r} only in case or "
            "accent encoding, so some systems would give them one file. Use that name or another."
        )


def name_fault(name: str) -> str | None:
    if unsafe := re.search(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]', name):
        return f"contains {unsafe[0]!r}, which some file systems do not allow"
    if name[0] in ". " or name[-1] in ". ":
        return "starts or ends with a dot or a space"
    if re.fullmatch(_WINDOWS_DEVICE, name):
        return "is a device name on Windows"
    if len(name.encode()) > _MAX_NAME_BYTES:
        return f"is longer than {_MAX_NAME_BYTES} bytes"
    return None


def folded_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def existing_location(project: str, folder: Path) -> "Location":
    if project not in (names := project_names(folder)):
        error = not_found("project", str(project), names, str(folder))
        raise NotFoundError(f"{error} {trackio_hint(folder)}".rstrip())
    return Location(folder, project)


class Location:
    """The paths of one project."""

    def __init__(self, folder: Path, project: str) -> None:
        self.folder = folder
        self.project = project
        self.database = folder / f"{project}.db"
        self.lock = folder / f"{project}.lock"
        self.lease = folder / f"{project}.lease"
        self.journals = folder / "journals" / project
        self.artifacts = folder / "artifacts" / project
        self.cache = folder / "cache" / project

    @property
    def database_files(self) -> list[Path]:
        """The database, and the files that SQLite may keep beside it."""
        return [Path(f"{self.database}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]

    @cached_property
    def file_system(self) -> str:
        return mounts.file_system_of(self.folder)

    @property
    def on_network(self) -> bool:
        return mounts.is_network(self.file_system) or (self.folder / _NETWORK_MARKER).exists()

    @property
    def writable(self) -> bool:
        paths = [self.folder, *([self.database] if self.database.exists() else [])]
        return all(os.access(path, os.W_OK) for path in paths)

    def deliveries(self) -> list[str]:
        """List the files of long imports, which lie among the journals."""
        return [name for name in list_folder(self.journals) if name.endswith(DELIVERY_SUFFIXES)]

    def create_folders(self) -> None:
        make_folder(self.journals)
        if self.on_network:
            os.close(os.open(self.folder / _NETWORK_MARKER, os.O_CREAT | os.O_RDONLY, 0o666))
            share_with_group(self.folder / _NETWORK_MARKER)

    def now(self) -> float:
        """Tell the time by the clock that dates the files here, which may be a file server's."""
        marker = self.folder / _NETWORK_MARKER
        try:
            os.utime(marker)
            return marker.stat().st_mtime
        except OSError:  # a local folder, or one that we can only read
            return time.time()
