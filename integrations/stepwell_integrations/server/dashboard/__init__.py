"""The dashboard's routes: its page at `/`, and all that the page reads under `/data/`."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

import stepwell


def routes() -> list[BaseRoute]:
    return [Route("/data/projects", _projects)]


def _projects(request: Request) -> Response:
    return JSONResponse(stepwell.project_names(request.app.state.settings.folder))
