"""A server, as the core uses it: the `stepwell.Remote` protocol."""

from __future__ import annotations

import json
import os
import threading
import weakref
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO, cast
from urllib.parse import quote

import stepwell
from stepwell_integrations.protocol import tokens
from stepwell_integrations.protocol.address import Address
from stepwell_integrations.remote.background import SendsInBackground
from stepwell_integrations.remote.retries import is_found_at_once, patiently
from stepwell_integrations.remote.sending.sender import Sender

if TYPE_CHECKING:  # these import the HTTP client, for which `init()` does not wait
    from stepwell_integrations.remote.client import Client
    from stepwell_integrations.remote.reading.project import RemoteProject

LOOKUP_TIMEOUT = 5.0  # for which a silent server holds up `init(resume=...)`


class RemoteServer(SendsInBackground):
    """No two threads or processes share a connection, so any of them can make a look-up."""

    def __init__(self, address: Address) -> None:
        self.destination = address.name
        self._address = address
        self._downloaders: dict[tuple[int, int], Client] = {}
        if address.is_on_hub:  # now: the script may import the Hub's client at any moment too
            import_module("stepwell_integrations.remote.spaces")

    def start(self, outbox: stepwell.Outbox) -> None:
        if self._address.token:
            tokens.remember(self.destination, self._address.token)
        self._background = Sender(outbox, self._address)

    def find_run(self, project: str, id: str | None, name: str | None) -> Mapping[str, Any] | None:
        with self._client(LOOKUP_TIMEOUT) as client:
            if client.is_stepwell:
                answer = client.call("stepwell_find_run", project=project, id=id, name=name)
                return cast(Mapping[str, Any] | None, json.loads(answer))
        with self.open_project(project, LOOKUP_TIMEOUT) as there:
            try:
                run = there.run(id or name)
            except stepwell.NotFoundError:
                return None
            if id and run.id != id:  # that is another run's name
                return None
            fields = ("id", "name", "group", "tags", "config", "last_step")
            return {field: getattr(run, field) for field in fields}

    def has_run(self, project: str, id: str) -> bool:
        for name in (
            "encodings.idna",
            "httpcore",
            "stepwell_integrations.remote.reading.project",
        ):
            import_module(name)  # here, since the script may fork while the look-up goes on
        return is_found_at_once(lambda: self.find_run(project, id, None))

    def summary_of(self, project: str, id: str) -> Mapping[str, Any]:
        with self.open_project(project, LOOKUP_TIMEOUT) as there:
            return dict(there.ask("values", run=id)["summary"])

    def find_artifact(self, project: str, spec: str) -> dict[str, Any]:
        with self.open_project(project) as there:
            return dict(patiently(lambda: there.ask("artifact", spec=spec)))

    def open_blob(self, project: str, digest: str) -> BinaryIO:
        from stepwell_integrations.remote.download import Download

        path = f"artifact_blob/{quote(project, safe='')}/{quote(digest, safe='')}"
        if (thread := (os.getpid(), threading.get_ident())) not in self._downloaders:
            self._downloaders[thread] = client = self._client()  # an artifact may have many files
            weakref.finalize(self, client.close)
        return cast(BinaryIO, Download(self._downloaders[thread], path))

    def project_names(self) -> list[str]:
        with self._client() as client:
            return list(client.call("get_all_projects"))

    def open_project(self, name: str, timeout: float | None = None) -> RemoteProject:
        from stepwell_integrations.remote.reading.project import THINKING_TIME, RemoteProject

        return RemoteProject(name, self, self._client(timeout), 0 if timeout else THINKING_TIME)

    def _client(self, timeout: float | None = None) -> Client:
        from stepwell_integrations.remote.client import Client

        return Client(self._address, timeout)
