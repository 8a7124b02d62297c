"""The Starlette application: its routes, its middleware and how errors are answered."""

from dataclasses import dataclass
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute

import stepwell
from stepwell_integrations.server import dashboard
from stepwell_integrations.server.guard import Guard


@dataclass(frozen=True)
class Settings:
    """What a server is started with. Routes find it at `request.app.state.settings`."""

    folder: Path
    host: str = "127.0.0.1"


def build_app(settings: Settings) -> Starlette:
    routes: list[BaseRoute] = [*dashboard.routes()]
    middleware = [Middleware(Guard)]  # outermost first
    app = Starlette(
        routes=routes, middleware=middleware, exception_handlers={stepwell.StepwellError: _refusal}
    )
    app.state.settings = settings
    return app


def _refusal(request: Request, error: Exception) -> Response:
    statuses = {stepwell.NotFoundError: 404, stepwell.StoreError: 503}
    status = next((code for kind, code in statuses.items() if isinstance(error, kind)), 400)
    return JSONResponse({"error": str(error)}, status)
