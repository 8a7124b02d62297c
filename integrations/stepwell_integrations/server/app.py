"""The Starlette application: its routes, its middleware and how errors are answered."""

import errno
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute

import stepwell
from stepwell.plugin_api.summaries import RowsAbsentError
from stepwell_integrations.dashboard import routes as dashboard
from stepwell_integrations.protocol.tokens import Tokens
from stepwell_integrations.server.access import Access
from stepwell_integrations.server.calls import routes as calls
from stepwell_integrations.server.guard import Guard, is_loopback

if TYPE_CHECKING:
    from stepwell_integrations.lake.reading.projects import CachedLake

_BAD_PATH = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST)  # no use in retrying


@dataclass(frozen=True)
class Settings:
    """What a server is started with. Routes find it at `request.app.state.settings`."""

    folder: Path
    host: str = "127.0.0.1"
    tokens: Tokens | None = None
    lake: "CachedLake | None" = None  # keeps the folder, which is then a lake's cache

    def __post_init__(self) -> None:
        if not (self.tokens or is_loopback(self.host)):
            raise stepwell.UsageError(f"A server on {self.host} needs tokens.")

    @property
    def shown(self) -> str:
        return self.lake.store.shown if self.lake else str(self.folder)


def build_app(settings: Settings) -> Starlette:
    routes: list[BaseRoute] = [*calls.routes(settings.folder), *dashboard.routes()]
    middleware = [  # outermost first
        Middleware(Guard, any_host=settings.tokens is not None),
        Middleware(Access, tokens=settings.tokens),
    ]
    if settings.lake:
        from stepwell_integrations.lake.reading.viewing import LakeView

        middleware.append(Middleware(LakeView, lake=settings.lake))
    faults = (stepwell.StepwellError, HTTPException, ClientDisconnect, OSError)
    app = Starlette(
        routes=routes, middleware=middleware, exception_handlers=dict.fromkeys(faults, _refusal)
    )
    app.state.settings = settings
    return app


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RowsAbsentError) and request.app.state.settings.lake:
        raise error  # for the middleware, which fetches the rows and asks again
    return refusal(error)


def refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, OSError):
        status = 400 if error.errno in _BAD_PATH else 503
        return JSONResponse({"error": f"The server's disk says: {error.strerror}."}, status)
    statuses = {stepwell.NotFoundError: 404, stepwell.StoreError: 503}
    status = next((code for kind, code in statuses.items() if isinstance(error, kind)), 400)
    return JSONResponse(
        {"error": stepwell.printable(str(error)).encode(errors="replace").decode()}, status
    )
