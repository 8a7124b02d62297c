"""A file on a server, as a stream."""

import io
from collections.abc import Generator

from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.retries import patiently


class Download(io.RawIOBase):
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
        super().close()
