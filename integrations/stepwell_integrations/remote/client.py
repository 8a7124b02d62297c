"""Calls in Trackio's protocol, and what their failures mean."""

import io
import json
import re
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import httpx
import zstandard

import stepwell
from stepwell_integrations.protocol import exact_json, tokens
from stepwell_integrations.protocol.address import Address
from stepwell_integrations.protocol.calls import LIFE_HEADER, VERSION, VERSION_FIELD
from stepwell_integrations.remote.errors import BarredError, RefusedError, UnavailableError
from stepwell_integrations.remote.retries import raise_if_temporary

TOKEN_HEADER = "x-trackio-write-token"
REPLY_TIMEOUT = 60.0
_CONNECT_TIMEOUT = 10.0
_COMPRESSED_FROM = 1000
_TOKEN_HINT = "Add ?write_token=... to its address, or set STEPWELL_WRITE_TOKEN."
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # plain HTTP needs none read


@cache  # reading the certificates takes 20 ms
def tls_context() -> ssl.SSLContext:
    """Trust the system's authorities too, among which is a company's own."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


class Client:
    """One connection, for one thread. It follows no redirect, so tokens go nowhere else."""

    def __init__(
        self,
        address: Address,
        timeout: float | None = None,
        was_found: threading.Event | None = None,
    ) -> None:
        """Connections that share `was_found` know whether any of them has found the server."""
        self.address = address
        self._timeout = timeout or REPLY_TIMEOUT
        self._http: httpx.Client | None = None
        self._is_stepwell: bool | None = None
        self._was_found = was_found or threading.Event()
        self.lives: set[str] = set()  # of the server, in its replies since this was last emptied
        self.busy_until = 0.0  # when it last got on, or when a slow step is due to end

    def got_on(self, more_seconds: float = 0) -> None:
        self.busy_until = time.monotonic() + more_seconds

    @property
    def is_stepwell(self) -> bool:
        """Whether the server has our extra endpoints. Asked again after any failure."""
        if self._is_stepwell is None:
            self._is_stepwell = self._handshake().get(VERSION_FIELD) == VERSION
        return self._is_stepwell

    def ask_life(self) -> str | None:
        """Ask for the server's present life. None if it loses nothing that it has acknowledged."""
        self.lives.clear()
        self._handshake()
        return next(iter(self.lives), None)

    def call(self, name: str, /, **arguments: Any) -> Any:
        return self.slow_call(name, 0, arguments)

    def slow_call(self, name: str, more_seconds: float, arguments: Mapping[str, Any]) -> Any:
        body = exact_json.dumps({"args": [], "kwargs": arguments})
        headers = {"content-type": "application/json"}
        if self.is_stepwell and len(body) >= _COMPRESSED_FROM:
            body, headers["content-encoding"] = zstandard.compress(body, 1), "zstd"
        timeout = self._timeouts(more_seconds)
        if more_seconds:
            self.got_on(more_seconds)
        reply = self._send("POST", f"api/{name}", content=body, headers=headers, timeout=timeout)
        self.got_on()
        return self._field(reply, "data")

    def upload(self, files: Sequence[Path]) -> list[dict[str, Any]]:
        """Stream files to the server. Returns how a call then refers to each."""
        with ExitStack() as stack:
            opened = (stack.enter_context(_WatchedFile(path, self.got_on)) for path in files)
            parts = [("files", ("file", file)) for file in opened]
            places = self._field(self._send("POST", "api/upload", files=parts), "paths")
        return [
            {"path": place, "orig_name": file.name, "meta": {"_type": "gradio.FileData"}}
            for place, file in zip(places, files, strict=True)
        ]

    def download(self, path: str, start: int) -> Generator[bytes]:
        """A file's bytes from `start` on."""
        headers = {"accept-encoding": "identity", **({"range": f"bytes={start}-"} if start else {})}
        with self._network(), self._connection().stream("GET", path, headers=headers) as reply:
            if not reply.is_success:
                reply.read()
                self._check(reply)
            if start and reply.status_code != httpx.codes.PARTIAL_CONTENT:
                raise RefusedError(f"{self.address.name} cannot continue a download. Try again.")
            yield from reply.iter_bytes()

    def close(self) -> None:
        if self._http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _handshake(self) -> dict[str, Any]:
        about = None
        with suppress(RefusedError, ValueError):
            about = self._send("GET", "version").json()
        if isinstance(about, dict) and about.get("api_version") == 1:
            self._was_found.set()
            return about
        # A proxy may answer with any page of its own while the server behind it restarts.
        fault = UnavailableError if self._was_found.is_set() else BarredError
        raise fault(f"{self.address.name} is not a Stepwell or Trackio server. Check the address.")

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._network():
            reply = self._connection().request(method, path, **options)
            self._check(reply)
        if re.fullmatch(r"[0-9a-f]{1,32}", life := reply.headers.get(LIFE_HEADER, "")):
            self.lives.add(life)
        return reply

    def _check(self, reply: httpx.Response) -> None:
        name, status = self.address.name, reply.status_code
        if reply.is_success:
            return
        if reply.is_redirect:
            target = reply.headers.get("location", "").partition("?")[0]
            raise BarredError(f"{name} redirects to {target}. Use the address that it moved to.")
        reason = _reason(reply)
        if status in (401, 403, 407):
            raise BarredError(f"{name} refused access: {reason} {_TOKEN_HINT}")
        raise_if_temporary(status, reply.headers, f"{name} answered HTTP {status}: {reason}")
        raise RefusedError(reason, status)

    def _field(self, reply: httpx.Response, name: str) -> Any:
        """Only a reply in the protocol's own form counts as a receipt."""
        try:
            return json.loads(reply.content)[name]
        except (ValueError, LookupError, TypeError):
            self._is_stepwell = None
            raise UnavailableError(f"{self.address.name} gave a reply that is not ours.") from None

    @contextmanager
    def _network(self) -> Iterator[None]:
        try:
            yield
        except stepwell.StepwellError:
            self._is_stepwell = None
            raise
        except httpx.RequestError as error:
            self._is_stepwell = None
            cause = stepwell.describe_error(error).rstrip(".: ")
            raise UnavailableError(f"Cannot reach {self.address.name} ({cause}).") from None

    def _connection(self) -> httpx.Client:
        if self._http is None:
            url, headers = self.address.name, {"user-agent": f"stepwell/{stepwell.__version__}"}
            if self.address.is_on_hub:
                from stepwell_integrations.remote import spaces

                url = spaces.url_of(url, self._timeout) if self.address.is_space_id else url
                headers |= spaces.hub_headers()
            if token := _token_for(self.address):
                headers[TOKEN_HEADER] = token
            self._http = httpx.Client(
                base_url=url,
                headers=headers,
                auth=self.address.login,
                timeout=self._timeouts(0),
                verify=_NO_AUTHORITIES if url.startswith("http://") else tls_context(),
            )
        return self._http

    def _timeouts(self, more_seconds: float) -> httpx.Timeout:
        connect = min(_CONNECT_TIMEOUT, self._timeout)
        return httpx.Timeout(self._timeout + more_seconds, connect=connect)


class _WatchedFile(io.FileIO):
    def __init__(self, path: Path, on_read: Callable[[], None]) -> None:
        super().__init__(path)
        self._on_read = on_read

    def read(self, size: int | None = -1) -> bytes:
        self._on_read()
        return super().read(size)


def literal(text: str) -> str:
    """For `query_project`, which takes no parameters."""
    return "'" + text.replace("'", "''") + "'"


def _token_for(address: Address) -> str:
    given = tokens.from_environment()
    token = address.token or given.write or tokens.stored(address.name).write or given.read
    if not (token.isascii() and token.isprintable()):
        raise BarredError(f"The token for {address.name} has a character that no token has.")
    return token.strip()


def _reason(reply: httpx.Response) -> str:
    try:
        reason = str(reply.json()["error"])[:1000]
    except (ValueError, LookupError, TypeError):
        reason = f"HTTP {reply.status_code} {reply.reason_phrase}".strip()
    return reason if reason.endswith((".", "?")) else f"{reason}."
