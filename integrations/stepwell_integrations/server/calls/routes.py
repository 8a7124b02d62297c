"""`/version` and `/api/<name>`, and the routes for files."""

import inspect
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

import stepwell
from stepwell_integrations.protocol import exact_json
from stepwell_integrations.protocol.calls import LIFE_HEADER, VERSION, VERSION_FIELD
from stepwell_integrations.server.access import require_writer
from stepwell_integrations.server.calls import artifacts, bodies, reads, uploads, writes

_ABOUT = {"version": stepwell.__version__, "api_version": 1, "api_transport": "http"}
_ABOUT |= {"writes_paused": False, "mcp_enabled": False, "mcp_path": None, VERSION_FIELD: VERSION}


class _Call(NamedTuple):
    function: Callable[..., Any]  # takes the data folder, then the caller's arguments
    writes: bool
    threads: anyio.CapacityLimiter


def routes(folder: Path) -> list[BaseRoute]:
    # A Space's storage is a bucket or a temporary disk, whatever its mount table calls it.
    is_durable = stepwell.Intake.is_durable(folder) and "SPACE_HOST" not in os.environ
    life = {} if is_durable else {LIFE_HEADER: secrets.token_hex(8)}
    # Each kind of call has threads of its own, so none can crowd out another, or the dashboard.
    calls = {
        function.__name__: _Call(function, is_write, threads)
        for functions, is_write, threads in (
            (reads.CALLS, False, anyio.CapacityLimiter(4)),
            (writes.CALLS, True, anyio.CapacityLimiter(3)),
            ((*uploads.CALLS, *artifacts.CALLS), True, anyio.CapacityLimiter(4)),
        )
        for function in functions
    }

    async def api(request: Request) -> Response:
        if (call := calls.get(name := request.path_params["name"])) is None:
            raise HTTPException(404, f"Unknown API: {name}")
        if call.writes:
            require_writer(request)
        limit = bodies.WRITE_BYTES if call.writes else bodies.READ_BYTES
        body = await bodies.received(request, limit)
        reply = await anyio.to_thread.run_sync(
            _answer, call.function, folder, body, limiter=call.threads
        )
        return Response(reply, headers=life, media_type="application/json")

    async def version(request: Request) -> Response:
        return JSONResponse(_ABOUT, headers=life)

    return [
        Route("/version", version),
        Route("/api/upload", uploads.upload, methods=["POST"]),
        Route("/api/{name}", api, methods=["POST"]),
        Route("/file", uploads.media_file),
        Route("/artifact_blob/{project}/{digest}", uploads.blob),
    ]


def _answer(function: Callable[..., Any], folder: Path, body: bodies.Body) -> bytes:
    positional, named = bodies.arguments(body, exact=function is not writes.stepwell_apply)
    known = inspect.signature(function).parameters
    # Others are left out, as Trackio leaves them out. Among them is `hf_token`.
    named = {name: value for name, value in named.items() if name in known}
    try:
        result = function(folder, *positional[: len(known) - 1], **named)
    except stepwell.StepwellError:
        raise
    except (TypeError, LookupError, AttributeError, ValueError, OverflowError) as error:
        # As a 500, a client would send the same arguments for ever.
        cause = stepwell.describe_error(error)[:300]
        raise stepwell.UsageError(
            f"{function.__name__} cannot use its arguments ({cause})."
        ) from None
    return exact_json.dumps({"data": result})
