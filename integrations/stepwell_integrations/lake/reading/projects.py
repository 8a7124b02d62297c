"""A lake's projects, each kept in a cache folder as far as someone has looked at it."""

import hashlib
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.dashboard.overview import Overview
from stepwell_integrations.lake import address, catalog
from stepwell_integrations.lake.reading.cache import CachedProject
from stepwell_integrations.lake.reading.faults import explained
from stepwell_integrations.lake.store import Store

_PATIENCE = 0.5  # seconds, since the page asks again at once while any facts are missing
_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")


class CachedLake:
    def __init__(self, place: str, data_folder: Path) -> None:
        self.store = Store(place)
        label = ascii([address.destination(place), *map(os.environ.get, _ENDPOINTS)]).encode()
        self.folder = data_folder / "cache" / ".lakes" / hashlib.sha256(label).hexdigest()[:16]
        self._projects: dict[str, CachedProject] = {}
        self._overview = Overview()
        self._surveying = threading.Lock()
        self.names()

    def names(self) -> list[str]:
        with explained(self.store):
            names = catalog.required_projects(self.store)
        for name in names:
            self._projects.setdefault(name, CachedProject(self.store, name, self.folder))
        return names

    def project(self, name: str) -> CachedProject:
        if name not in self._projects and name not in (names := self.names()):
            known = ", ".join(map(repr, names[:8]))
            raise stepwell.NotFoundError(f"No project {name!r} in the lake. It has {known}.")
        return self._projects[name]

    def warm(self, name: str | None) -> None:
        """List the project that a page will open, while the browser starts."""
        if name is not None or len(self._projects) == 1:
            self._survey([self.project(next(iter(self._projects)) if name is None else name)])

    def overview(self) -> list[dict[str, Any]]:
        """Answer as `Overview` does. A project that is not listed yet has no facts so far."""
        projects = {name: self._projects[name] for name in self.names()}
        self._survey(projects.values())
        if self._surveying.acquire(timeout=_PATIENCE):
            self._surveying.release()
        listed = {name for name, project in projects.items() if project.is_open}
        facts = {each["name"]: each["facts"] for each in self._overview.projects(self.folder)}
        facts = {name: facts.get(name) for name in listed}
        facts |= {name: {"error": str(p.fault)} for name, p in projects.items() if p.fault}
        entries = (
            {"name": name, "written": project.last_heard, "facts": facts.get(name)}
            for name, project in projects.items()
        )
        return sorted(entries, key=lambda each: -each["written"])

    def _survey(self, projects: Iterable[CachedProject]) -> None:
        def look() -> None:
            try:
                for project in projects:
                    project.look(deeply=False)
            finally:
                self._surveying.release()

        if self._surveying.acquire(blocking=False):
            threading.Thread(target=look, name="stepwell-lake", daemon=True).start()
