"""Remembers the runs that a server may lose after it has acknowledged them.

A server whose folder is a mounted bucket cannot tell when a commit has been uploaded. So its
replies name its *life*, which ends with its process. The client keeps an empty file for each run
and life, until it has seen that life go on for a long while. If it has ended, the run goes again.
"""

import hashlib
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import stepwell
from stepwell import Outbox
from stepwell_integrations.remote.client import Client

SETTLING_SECONDS = 600.0


class Unsettled:
    """The runs of one project that one server has acknowledged, but may yet lose."""

    def __init__(self, dir: Path, project: str, destination: str) -> None:
        self._dir, self._project, self._destination = dir, project, destination
        self._folder = _folder_of(dir, project) / _key(destination)

    def note(self, run_id: str, lives: Iterable[str]) -> None:
        for life in lives:
            self._folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (self._folder / "destination").open("xb") as file:
                file.write(self._destination.encode())
            (self._folder / f"{_key(run_id)}.{life}").touch()

    def lives(self) -> set[str]:
        return {file.suffix[1:] for file in self._files()}

    def review(self, client: Client) -> list[Outbox]:
        """Ask which life the server is in. Make the runs that an earlier one took wait again."""
        if not (files := self._files()):
            return []
        life = client.ask_life()
        doubted = [file for file in files if file.suffix != f".{life}"]
        outboxes = self._refill({file.stem for file in doubted}) if doubted else []
        for file in files:
            with suppress(FileNotFoundError):  # another run of the project has reviewed it
                if file in doubted or time.time() - file.stat().st_mtime > SETTLING_SECONDS:
                    file.unlink()
        return outboxes

    def _files(self) -> list[Path]:
        return list(self._folder.glob("*.*"))

    def _refill(self, keys: set[str]) -> list[Outbox]:
        project = stepwell.Project(self._project, self._dir)
        runs = [run.id for run in project.runs() if _key(run.id) in keys]
        return Outbox.fill(project, self._destination, runs) if runs else []


def destinations(dir: Path, project: str) -> list[str]:
    """List the servers at which a project has unsettled runs."""
    folders = {file.parent for file in _folder_of(dir, project).glob("*/*.*")}
    return sorted((folder / "destination").read_text("utf-8") for folder in folders)


def forget(dir: Path, project: str) -> None:
    """Never send a project's runs again, as when their server is gone for good."""
    shutil.rmtree(_folder_of(dir, project), ignore_errors=True)


def _folder_of(dir: Path, project: str) -> Path:
    return dir / ".unsettled" / project


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
