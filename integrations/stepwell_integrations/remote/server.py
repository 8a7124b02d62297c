"""A server, as the core uses it: the `stepwell.Remote` protocol."""

import io
from collections.abc import Generator, Mapping
from importlib import import_module
from typing import Any, BinaryIO, cast
from urllib.parse import quote

import stepwell
from stepwell_integrations.remote import tokens
from stepwell_integrations.remote.address import Address
from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.patience import patiently
from stepwell_integrations.remote.reading.project import RemoteProject
from stepwell_integrations.remote.sending.sender import Sender

LOOKUP_TIMEOUT = 5.0  # for which a silent server holds up `init(resume=...)`


class RemoteServer:
    """Each look-up has a connection of its own, so any thread or forked child can make one."""

    def __init__(self, address: Address) -> None:
        self.destination = address.name
        self._address = address
        self._sender: Sender | None = None
        if address.is_on_hub:  # now: on the sender's thread, a fork could catch it half done
            import_module("stepwell_integrations.remote.spaces")

    def start(self, outbox: stepwell.Outbox) -> None:
        if self._address.token:
            tokens.remember(self.destination, self._address.token)
        self._sender = Sender(outbox, self._address)

    def finish(self, deadline: float) -> None:
        if self._sender:
            self._sender.finish(deadline)

    def find_run(self, project: str, id: str | None, name: str | None) -> Mapping[str, Any] | None:
        client = Client(self._address, LOOKUP_TIMEOUT)
        with RemoteProject(project, self, client, thinking_time=0) as there:
            try:
                run = there.run(id or name)
            except stepwell.NotFoundError:
                return None
            if id and run.id != id:  # that is another run's name
                return None
            fields = ("id", "name", "group", "tags", "config", "last_step")
            return {field: getattr(run, field) for field in fields}

    def find_artifact(self, project: str, spec: str) -> dict[str, Any]:
        with self.open_project(project) as there:
            return dict(patiently(lambda: there.ask("artifact", spec=spec)))

    def open_blob(self, project: str, digest: str) -> BinaryIO:
        path = f"artifact_blob/{quote(project, safe='')}/{quote(digest, safe='')}"
        return cast(BinaryIO, _Download(Client(self._address), path))

    def project_names(self) -> list[str]:
        with Client(self._address) as client:
            return list(client.call("get_all_projects"))

    def open_project(self, name: str) -> RemoteProject:
        return RemoteProject(name, self, Client(self._address))


class _Download(io.RawIOBase):
    """If it breaks off, it continues where it was."""

    def __init__(self, client: Client, path: str) -> None:
        self._client = client
        self._path = path
        self._received = 0
        self._chunks: Generator[bytes] | None = None

    def read(self, size: int = -1) -> bytes:
        """The next chunk, whatever its size."""
        return patiently(self._next_chunk)

    def _next_chunk(self) -> bytes:
        chunks, self._chunks = self._chunks, None
        chunks = chunks or self._client.download(self._path, self._received)
        chunk = next(chunks, b"")
        self._chunks, self._received = chunks, self._received + len(chunk)
        return chunk

    def close(self) -> None:
        if self._chunks:
            self._chunks.close()
        self._client.close()
        super().close()
