"""Decides who gets in: those with a token, or on a server without tokens, its owner."""

import hashlib
import hmac
import re
from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from stepwell_integrations.protocol.tokens import Tokens
from stepwell_integrations.server import owners

_IN_LINKS = ("token", "write_token")
_IN_PATH = re.compile(r"/token/([^/]+)(/.*)")  # for frames, to which browsers deny cookies
_MAY_WRITE = "stepwell.may_write"
# Proxies add these. With no such header, nginx is known by its HTTP/1.0, which no browser speaks.
_FORWARDING = re.compile(
    rb"forwarded|via|x-forwarded-.*|x-original-.*|.*-(real|client|connecting)-ip"
)
_FOR_THE_PAGE = "stepwell_editor"  # a cookie, which data/access.ts takes out at once
_COOKIE_SECONDS = 365 * 24 * 3600
_REFUSAL = "This server needs a valid token. Ask its owner for a link that has one."
_WRONG_TOKEN = "That token is not this server's. Check it, or ask its owner for a link."
_NOT_THE_OWNER = (
    "This server is another user's. Its owner can share it with `stepwell show --require-tokens`."
)
_PROXIED = (
    "This request came through a proxy, so it may be anyone's. "
    "Behind a proxy, start the server with `stepwell show --require-tokens`."
)
_SIGN_IN_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>Stepwell</title><link rel="icon" href="data:,">
<form onsubmit="this.action = location.hash"
  style="font: 16px/1.5 system-ui; max-width: 26em; margin: 20vh auto; padding: 1em">
<h1>Stepwell</h1><p>{}</p>
<label>Token <input name="token" type="password" required autofocus></label>
<button>Open</button></form>"""


class Access:
    """Only the write token writes. Without `tokens`, the owner reads and writes."""

    def __init__(self, app: ASGIApp, tokens: Tokens | None) -> None:
        self._app = app
        self._tokens = tokens
        # Cookies ignore ports, so each server on a host needs a name of its own.
        self._cookie = f"stepwell_{_digest(tokens.read if tokens else '').hex()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None
        if scope["type"] == "http" and self._tokens is None:
            answer = _admit_owner(scope)
        elif scope["type"] == "http" and self._tokens and scope["path"] != "/version":
            answer = self._admit(Request(scope), self._tokens)
        await (answer or self._app)(scope, receive, send)

    def _admit(self, request: Request, tokens: Tokens) -> Response | None:
        """None lets the request through."""
        query = request.query_params
        linked = [query[name].strip() for name in _IN_LINKS if name in query]
        offered = [
            *linked,
            request.headers.get("x-trackio-write-token"),
            request.headers.get("authorization", "").removeprefix("Bearer "),
            *map(request.cookies.get, ("trackio_write_token", self._cookie)),
        ]
        if framed := _IN_PATH.fullmatch(request.scope["path"]):
            offered.append(framed[1])
            request.scope["path"] = framed[2]
        request.scope[_MAY_WRITE] = _is_among(tokens.write, offered)
        is_page = request.method == "GET" and request.scope["path"] == "/"
        if not (request.scope[_MAY_WRITE] or _is_among(tokens.read, offered)):
            challenge = {"WWW-Authenticate": "Bearer"}
            if is_page and "text/html" in request.headers.get("accept", ""):
                page = _SIGN_IN_PAGE.format(_WRONG_TOKEN if linked else _REFUSAL)
                return HTMLResponse(page, 401, challenge)
            return JSONResponse({"error": _REFUSAL}, 401, challenge)
        if linked and is_page:
            return self._sign_in(request, tokens, bool(framed), _is_among(tokens.write, [*linked]))
        return None

    def _sign_in(
        self, request: Request, tokens: Tokens, has_path_token: bool, is_editor: bool
    ) -> Response:
        """Take the token out of the address bar.

        Cookies go to every port of a host, and with requests that others' pages make. So the one
        that stays is the viewer's, and the write token is handed to the page.
        """
        rest = [pair for pair in request.query_params.multi_items() if pair[0] not in _IN_LINKS]
        headers = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
        home = "../../" if has_path_token else "./"
        if is_framed := request.headers.get("sec-fetch-dest") == "iframe":  # as on the Hub
            home += f"token/{quote(tokens.read, safe='')}/"
        response = RedirectResponse(f"{home}?{urlencode(rest)}" if rest else home, 303, headers)
        is_secure = request.headers.get("x-forwarded-proto", request.scope["scheme"]) == "https"
        response.set_cookie(
            self._cookie, tokens.read, _COOKIE_SECONDS, secure=is_secure, httponly=True
        )
        if is_editor and not is_framed:
            response.set_cookie(_FOR_THE_PAGE, tokens.write, 30, secure=is_secure)
        return response


def _admit_owner(scope: Scope) -> Response | None:
    """Where the system cannot tell the owner, `show` starts no server without tokens."""
    is_forwarded = any(_FORWARDING.fullmatch(name) for name, _ in scope["headers"])
    if is_forwarded or scope["http_version"] == "1.0":
        return JSONResponse({"error": _PROXIED}, 403)
    client, server = scope["client"], scope["server"]
    scope[_MAY_WRITE] = not owners.are_known() or (client and owners.is_ours(client, server))
    return None if scope[_MAY_WRITE] else JSONResponse({"error": _NOT_THE_OWNER}, 403)


def may_write(request: Request) -> bool:
    return bool(request.scope[_MAY_WRITE])


def require_writer(request: Request) -> None:
    if not may_write(request):
        raise HTTPException(403, "This is a viewer's token, which cannot write.")


def _is_among(token: str, offered: list[str | None]) -> bool:
    return any(hmac.compare_digest(_digest(token), _digest(each)) for each in offered if each)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
