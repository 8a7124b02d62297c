"""Reads the body of a call, within limits."""

import gzip
import io
import json
import zlib
from collections.abc import Callable
from typing import Any

import orjson
import zstandard
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stepwell import UsageError

WRITE_BYTES = 128 << 20  # as sent, and again once decompressed
READ_BYTES = 1 << 20
MAX_CONTAINERS = 4_000_000  # each costs up to 30 times its bytes in memory
_CHUNK = 1 << 20
_DECOMPRESSORS: dict[str, Callable[[io.BytesIO], Any]] = {
    "gzip": lambda file: gzip.GzipFile(fileobj=file),
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}


async def received(request: Request, limit: int) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "A call needs the header Content-Type: application/json.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    body = io.BytesIO()
    async for chunk in request.stream():
        body.write(chunk)
        if body.tell() > limit:
            raise too_large(limit)
    return body.getvalue()


def too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"This call takes up to {limit >> 20:,} MB. Send less at a time.")


def decompressed(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in _DECOMPRESSORS:
        raise HTTPException(415, f"A body is compressed with {' or '.join(_DECOMPRESSORS)}.")
    plain = io.BytesIO()
    try:
        with _DECOMPRESSORS[encoding](io.BytesIO(body)) as source:
            while chunk := source.read(_CHUNK):
                plain.write(chunk)
                if plain.tell() > limit:
                    raise too_large(limit)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise UsageError(f"The body is not valid {encoding}: {error}.") from None
    return plain.getvalue()


def arguments(body: bytes, exact: bool) -> tuple[list[Any], dict[str, Any]]:
    """Positional and named. `exact` keeps NaN and long integers, which orjson does not."""
    if len(body) > MAX_CONTAINERS and body.count(b"{") + body.count(b"[") > MAX_CONTAINERS:
        message = f"A call holds up to {MAX_CONTAINERS:,} lists and objects. Send less at a time."
        raise HTTPException(413, message)
    try:
        call = json.loads(body or b"{}", parse_constant=str) if exact else orjson.loads(body)
    except RecursionError:
        raise UsageError("The body is nested too deeply. Values nest up to 64 levels.") from None
    except ValueError as error:
        raise UsageError(f"The body is not JSON: {error}.") from None
    if type(call) is dict and call.keys().isdisjoint(["args", "kwargs"]):
        return [], call
    if type(call) is dict:
        positional, named = call.get("args") or [], call.get("kwargs") or {}
        if type(positional) is list and type(named) is dict:
            return positional, named
    raise UsageError('The body of a call is {"args": [...], "kwargs": {...}}.')
