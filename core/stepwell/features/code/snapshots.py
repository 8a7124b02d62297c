"""Reads a stored snapshot, which may have come from anyone, and rebuilds its tree."""

import os
import shlex
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stepwell.features.code.records import LARGEST_TREE, MOST_FILES, REDACTED_MARK
from stepwell.features.media.folder import file_within, is_plain_path, media_folder
from stepwell.kernel.errors import NotFoundError, StoreError, UsageError
from stepwell.kernel.storage.location import Location


class CodeSnapshot(NamedTuple):
    files: dict[str, bytes]  # by their paths from `root`
    executable: list[str]
    redacted: list[str]  # the files in which a credential was replaced
    changed: list[str]  # those that were edited between `init` and their copy
    left_out: dict[str, str]  # up to 100 paths, each with the reason
    left_out_count: int
    root: str
    cwd: str
    command: list[str]
    is_whole: bool  # it has what git tracks, and not only what the run has used

    def restore(self, to: str | os.PathLike[str]) -> str:
        """Write the files into a new or empty folder. Returns the shell line that runs them."""
        folder = Path(to).expanduser().absolute()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is not an empty folder. Name a new one.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            mode = 0o777 if name in self.executable else 0o666
            path.touch(mode, exist_ok=False)
            path.write_bytes(content)
        inside = f"{self.cwd}/".removeprefix(f"{self.root}/").rstrip("/")
        cwd = folder / inside if not inside or is_plain_path(inside) else Path(self.cwd)
        if cwd.is_relative_to(folder):
            cwd.mkdir(parents=True, exist_ok=True)
        command = [*self.command[:1], *(self._moved(each, folder) for each in self.command[1:])]
        return f"cd {shlex.quote(str(cwd))} && {shlex.join(command)}"

    def _moved(self, argument: str, folder: Path) -> str:
        """Point an argument that names one of the files at its copy, unless it does so already."""
        option, equals, path = argument.rpartition("=")
        name = os.path.normpath(os.path.join(self.cwd, path)).removeprefix(f"{self.root}/")
        is_relative = f"{self.cwd}/".startswith(f"{self.root}/") and not os.path.isabs(path)
        return (
            argument
            if is_relative or name not in self.files
            else f"{option}{equals}{folder / name}"
        )


def load(location: Location, record: Mapping[str, Any]) -> CodeSnapshot:
    path = file_within(media_folder(location), str(record.get("file_path")).partition("/")[2])
    if path is None:
        raise NotFoundError("The file with this run's code is not in the data folder.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = _checked(archive.infolist())
            return CodeSnapshot(
                {each.filename: archive.open(each).read(each.file_size) for each in members},
                [each.filename for each in members if each.external_attr >> 16 & 0o100],
                [each.filename for each in members if each.comment == REDACTED_MARK],
                list(map(str, record["changed"])),
                {str(name): str(reason) for name, reason in record["left_out"].items()},
                int(record["left_out_count"]),
                str(record["root"]),
                str(record["cwd"]),
                list(map(str, record["command"])),
                bool(record.get("is_whole")),
            )
    except (
        zipfile.BadZipFile,
        zlib.error,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise StoreError(f"The snapshot in {path} is damaged: {error}") from None


def _checked(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    if len(members) > MOST_FILES or sum(each.file_size for each in members) > 2 * LARGEST_TREE:
        raise ValueError("it is larger than a snapshot can be")
    for name in (each.filename for each in members):
        if not is_plain_path(name) or ".git" in name.lower().split("/"):
            raise ValueError(f"{name!r} is no path of a source file")
    return members
