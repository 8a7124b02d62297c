"""Stands before the dashboard's routes, and fetches from the lake what each request needs."""

from collections.abc import Iterator
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import stepwell
from stepwell.plugin_api.summaries import RowsAbsentError
from stepwell_integrations.lake import layout
from stepwell_integrations.lake.reading.cache import CachedProject
from stepwell_integrations.lake.reading.projects import CachedLake
from stepwell_integrations.server import app
from stepwell_integrations.server.calls.bodies import parsed, received

_MAX_REQUEST_BYTES = 16 << 20
_TRIES = 6
_READ_ONLY = (
    "This dashboard only shows a lake. To change a run, import it, change it and export it again. "
    "To log to the lake, use init(lake=...)."
)
_OF_CURVES = ("curves", "aligned", "anomalies", "histograms", "logged")


class LakeView:
    """A middleware. It lets nothing write, since the folder behind it is only a cache."""

    def __init__(self, app: ASGIApp, lake: CachedLake) -> None:
        self._app = app
        self._lake = lake

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            response = await self._respond(Request(scope, receive), send)
        except (stepwell.StepwellError, HTTPException, ClientDisconnect, OSError) as error:
            response = app.refusal(error)
        if response:
            await response(scope, receive, send)

    async def _respond(self, request: Request, send: Send) -> Response | None:
        """None if the dashboard's own route has answered."""
        folder, _, route = request.scope["path"].rpartition("/")
        if folder == "/data" and route == "projects":
            return JSONResponse(await run_in_threadpool(self._lake.names))
        if folder == "/data" and route == "overview":
            return JSONResponse(await run_in_threadpool(self._lake.overview))
        if folder == "/data" and route == "access":
            return JSONResponse(None)  # as in an export, where nobody can sign in to edit
        if route == "edit" or (folder != "/data" and request.method not in ("GET", "HEAD")):
            raise HTTPException(403, _READ_ONLY)
        if folder == "/data":
            await self._answer(request, route, send)
        else:
            await self._app(request.scope, request.receive, send)
        return None

    async def _answer(self, request: Request, route: str, send: Send) -> None:
        body = await received(request, _MAX_REQUEST_BYTES)
        arguments = {**request.query_params, **await run_in_threadpool(parsed, body)}
        project = await run_in_threadpool(self._lake.project, str(arguments.pop("project", "")))
        await run_in_threadpool(_prepare, project, route, arguments)
        for _ in range(_TRIES):
            try:
                await self._app(request.scope, _replayed(body.data, request.receive), send)
            except RowsAbsentError as absent:
                # The reader stops at the first that it misses, but is likely to want them all.
                wanted = [*absent.run_ids, *_runs_in(project, arguments)]
                await run_in_threadpool(project.fetch, wanted)
            else:
                return
        raise stepwell.StoreError("The lake's runs change faster than they are fetched. Try again.")


def _prepare(project: CachedProject, route: str, arguments: dict[str, Any]) -> None:
    """Fetch what the reader cannot know to be missing. For rows it asks by itself."""
    project.open()
    name, inner = str(arguments.get("name")), arguments.get("args")
    if route == "catalog":
        project.poll()
    elif route in _OF_CURVES:
        project.fetch(_runs_in(project, arguments))
    elif route == "ask" and isinstance(inner, dict):
        _prepare_question(project, name, inner)
    elif route == "table" and name == "stepwell_attempts":
        project.fetch(_runs_in(project, arguments), ["records"])
    elif route in ("table", "manifest", "aliasMoves"):
        project.fetch_versions()
    elif route == "traces":
        project.fetch_table("traces")
    elif route == "media":
        project.fetch_media(name)
    elif route == "blob":
        project.fetch_blob(str(arguments.get("digest")))
    elif route == "sql":
        project.fetch_all()


def _prepare_question(project: CachedProject, name: str, arguments: dict[str, Any]) -> None:
    runs = _runs_in(project, [arguments.get(each) for each in ("run", "a", "b")])
    project.fetch(runs if name != "causes" else [], layout.ROW_TABLES)
    if name == "code":
        project.fetch_code(runs)
    elif name == "descriptions":
        project.fetch_versions()


def _runs_in(project: CachedProject, arguments: Any) -> list[str]:
    """Find the ids of runs, wherever a request has them."""
    return list({text: None for text in _texts_in(arguments) if text in project.runs})


def _texts_in(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            yield item
        elif isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item


def _replayed(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
