"""Keeps other web sites out of a server that the user's browser can reach."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_LONGEST_RANGE = 200


class Guard:
    """Refuses a foreign Host (DNS rebinding) and any request that another site's page makes."""

    def __init__(self, app: ASGIApp, any_host: bool) -> None:
        """`any_host` is for a server with tokens, which a rebound name does not come with."""
        self._any_host = any_host
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        fault = self._fault(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = self._app if fault is None else JSONResponse({"error": fault}, 403)
        if scope["type"] == "http":
            scope["headers"] = [each for each in scope["headers"] if not _is_odd_range(*each)]
        await answer(scope, receive, send)

    def _fault(self, headers: Headers) -> str | None:
        host = headers.get("host", "")
        if not (self._any_host or is_loopback(_name_in(host))):
            return f"This server does not answer to the name {host!r}. Use 127.0.0.1."
        # A proxy may pass on the public name apart. No page of another site can add that header.
        origin, names = headers.get("origin"), (host, headers.get("x-forwarded-host"))
        foreign_origin = origin is not None and origin.partition("://")[2] not in names
        # An <img> or <script> on another site sends no Origin. A link or a frame may lead here.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-mode") != "navigate"
        )
        return (
            "Pages of other sites cannot use this server." if foreign_origin or embedded else None
        )


def _is_odd_range(name: bytes, value: bytes) -> bool:
    """Tell a long Range, which gets the whole file: Starlette before 0.49 takes quadratic time."""
    return name == b"range" and len(value) > _LONGEST_RANGE


def is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _name_in(host: str) -> str:
    """A Host header without its port, which differs from ours behind an SSH tunnel."""
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
