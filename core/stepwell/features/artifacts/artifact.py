"""`stepwell.Artifact`: files that are gathered, then logged, then fetched."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Self, cast

from stepwell.features.artifacts import copying, references
from stepwell.features.artifacts.folders import files_under
from stepwell.features.artifacts.lookup import hosts_of
from stepwell.features.artifacts.manifests import MAX_FILES, Entry, check_name, check_path
from stepwell.features.artifacts.shapes import Version
from stepwell.features.artifacts.snapshots import Snapshots
from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Folder, Location, data_folder

FilePath = str | os.PathLike[str]

WAIT = 30.0


class Artifact:
    """A named set of files. Each logging of different content makes a new version."""

    def __init__(
        self,
        name: str,
        type: str = "unspecified",
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = check_name(name)
        self.type = type
        self.description = description
        self.metadata = dict(metadata or {})
        self._files: dict[str, str] = {}
        self._snapshots = Snapshots()
        self._references: dict[str, Entry] = {}
        self._location: Location | None = None
        self._look_up: Callable[[float | None], Version] | None = None
        self._stored: Version | None = None
        self._remote: Remote | None = None  # has the files that are not here
        self._digest: str | None = None
        self._is_sent = False  # to a server or a lake, from here

    @classmethod
    def _from_store(cls, location: Location, stored: Version) -> Self:
        artifact = cls(stored["name"], stored["type"], stored["description"], stored["metadata"])
        artifact._location, artifact._stored = location, stored
        return artifact

    @classmethod
    def on_server(
        cls, remote: Remote, project: str, facts: Mapping[str, Any], dir: Folder = None
    ) -> Self:
        """Make a version whose files come from `remote`, unless the data folder has them too."""
        artifact = cls._from_store(Location(data_folder(dir), project), cast(Version, facts))
        artifact._remote = remote
        return artifact

    def add_file(self, local_path: FilePath, name: str | None = None) -> None:
        """Add a file as it is now, under its own name or the path `name`."""
        source = _absolute(local_path)
        if not os.path.isfile(source):
            raise UsageError(f"There is no file at {source}. For a folder, use add_dir().")
        self._add_files({name or os.path.basename(source): source})

    def add_dir(self, local_path: FilePath, name: str | None = None) -> None:
        """Add a folder's files as they are now, at the top or under the path `name`."""
        folder = _absolute(local_path)
        if not os.path.isdir(folder):
            raise UsageError(f"There is no folder at {folder}. For a file, use add_file().")
        self._add_files(self._files_in(folder, f"{name.rstrip('/')}/" if name else ""))

    @contextmanager
    def new_file(
        self, name: str, mode: str = "w", encoding: str | None = None
    ) -> Iterator[IO[Any]]:
        """Open a file to write, which is added under the path `name` as the block ends."""
        import tempfile

        check_path(name)
        with tempfile.TemporaryDirectory(prefix="stepwell-") as folder:
            path = os.path.join(folder, "new")
            with open(path, mode, encoding=None if "b" in mode else encoding or "utf-8") as file:
                yield file
            self.add_file(path, name)

    def _files_in(self, folder: str, prefix: str) -> dict[str, str]:
        files = {}
        for within, source in files_under(folder):
            files[prefix + within] = source
            self._check_count(len(files))
        return files

    def _add_files(self, files: dict[str, str]) -> None:
        self._add(files, self._files)
        self._snapshots.take(files, self.name)

    def add_reference(
        self,
        uri: str,
        name: str | None = None,
        checksum: bool = True,
        max_objects: int | None = None,
    ) -> None:
        """Record where a file, or each file of a local folder, is. Nothing is copied."""
        entries = {}
        for entry in references.entries_for(uri, name, checksum):
            entries[entry["path"]] = entry
            self._check_count(len(entries))
            if max_objects is not None and len(entries) > max_objects:
                raise UsageError(f"{uri} has more than {max_objects:,} files. Raise max_objects.")
        self._add(entries, self._references)

    def _add(self, new: Mapping[str, Any], kept: dict[str, Any]) -> None:
        if self._location:
            raise UsageError(f"{self.name!r} is already logged. Add files to a new Artifact.")
        self._check_count(len(new))
        for path, source in new.items():
            taken = self._files.get(check_path(path)) or self._references.get(path)
            if taken not in (None, source):
                raise UsageError(f"{self.name!r} already has a file {path!r}. Give another name=.")
        kept.update(new)

    def _check_count(self, added: int) -> None:
        if len(self._files) + len(self._references) + added > MAX_FILES:
            raise UsageError(f"An artifact holds up to {MAX_FILES:,} files. Archive or split them.")

    def wait(self, timeout: float | None = WAIT) -> Self:
        """Wait until the database holds this version. Raises if it could not be stored."""
        if self._stored is None:
            if self._look_up is None:
                raise UsageError(f"{self.name!r} is not logged yet. Pass it to log_artifact().")
            self._stored, self._look_up = self._look_up(timeout), None
        return self

    def _field(self, name: str) -> Any:
        stored = (self.wait() if self._location else self)._stored
        return stored and stored.get(name)

    @property
    def facts(self) -> dict[str, Any]:
        """All that is stored about this version, as `stepwell get artifact --json` prints it."""
        return dict(self.wait()._stored or {})

    @property
    def version(self) -> str | None:
        """Such as "v0". Like the properties below, it is empty until the artifact is logged."""
        return f"v{self._field('version')}" if self._location else None

    @property
    def project(self) -> str | None:
        return self._location.project if self._location else None

    @property
    def qualified_name(self) -> str | None:
        """Its name on any machine. A server may give a new version another number."""
        label = self.digest if self._is_sent else self.version
        return self.project and f"{self.project}/{self.name}:{label}"

    @property
    def aliases(self) -> tuple[str, ...]:
        """As they were when this object first read them."""
        return tuple(self._field("aliases") or ())

    @property
    def size(self) -> int:
        return self._field("size_bytes") or 0

    @property
    def digest(self) -> str | None:
        return self._digest or self._field("manifest_digest") or None

    manifest_digest = digest

    @property
    def manifest(self) -> list[Entry]:
        return list(self._field("manifest") or ())

    @property
    def references(self) -> list[Entry]:
        return [entry for entry in self.manifest if "ref" in entry]

    def get_entry_uri(self, name: str) -> str | None:
        return next((entry["ref"] for entry in self.references if entry["path"] == name), None)

    def download(
        self,
        root: FilePath | None = None,
        *,
        path_prefix: str = "",
        skip_references: bool = False,
        trust_references: bool = False,
    ) -> str:
        """Put verified copies of the files into a folder, and return the folder.

        Another machine's references without a checksum are followed only with `trust_references`.
        """
        entries = {entry["path"]: entry for entry in self.wait().manifest}
        assert self._location
        chosen = [entry for path, entry in entries.items() if path.startswith(path_prefix)]
        if not chosen:
            raise not_found("file", path_prefix, entries, f"artifact {self.name!r}")
        wanted = [entry for entry in chosen if not (skip_references and "ref" in entry)]
        if not trust_references:
            self._refuse_unchecked([entry for entry in wanted if "ref" in entry])
        folder = _absolute(root or f"artifacts/{self.project}/{self.name}-{self.version}")
        os.makedirs(folder, exist_ok=True)
        copying.copy_out(self._location, wanted, folder, self.name, self._remote)
        return folder

    def _refuse_unchecked(self, entries: list[Entry]) -> None:
        if self._references or not (unchecked := list(filter(references.is_unchecked, entries))):
            return
        import platform

        assert self._location
        with database.reading(self._location) as db:
            if platform.node() in hosts_of(db, cast(Version, self._stored)):
                return
        raise UsageError(
            f"{self.name!r} was logged on another machine, and points to {unchecked[0]['ref']} "
            "without a checksum. Look at its `references`, then pass trust_references=True "
            "(--trust-references) or skip_references=True."
        )

    def __repr__(self) -> str:
        return f"<Artifact {self.name}{f':{self.version}' if self._stored else ''}, {self.type}>"


def _absolute(path: FilePath) -> str:
    return os.path.abspath(os.path.expanduser(path))
