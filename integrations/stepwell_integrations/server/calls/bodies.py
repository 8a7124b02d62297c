"""Reads the JSON body of a request, within limits, for the protocol and the dashboard alike."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import orjson
import zstandard
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stepwell import UsageError

WRITE_BYTES = 128 << 20  # as sent, and again once decompressed
READ_BYTES = 1 << 20
# Parsed, a number takes 16 times its bytes in memory, and an empty list 30 times.
MAX_VALUES = 6_000_000
MAX_CONTAINERS = 2_000_000
MAX_COMPRESSED_VALUES = 1_000_000  # outside strings; they cost their sender next to nothing
_UP_TO_A_COMMA = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"?|[^",]++)*+,?', re.DOTALL)
_CHUNK = 1 << 20
_DECOMPRESSORS: dict[str, Callable[[io.BytesIO], Any]] = {
    "identity": lambda file: file,
    "gzip": lambda file: gzip.GzipFile(fileobj=file),
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}


class Body(NamedTuple):
    """A body as it was sent. Parsing it takes a while, so do that off the event loop."""

    data: bytes
    encoding: str
    limit: int


async def received(request: Request, limit: int) -> Body:
    """Read a body of up to `limit` bytes."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip()
    if request.method == "POST" and kind != "application/json":
        raise HTTPException(415, "A call needs the header Content-Type: application/json.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    data = io.BytesIO()
    async for chunk in request.stream():
        data.write(chunk)
        if data.tell() > limit:
            raise too_large(limit)
    return Body(data.getvalue(), request.headers.get("content-encoding", "identity").lower(), limit)


def too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"This call takes up to {limit >> 20:,} MB. Send less at a time.")


def parsed(body: Body, exact: bool = True) -> Any:
    """Decompress and parse a body. `exact` keeps NaN and long integers, which orjson does not."""
    text = _expanded(body) or b"{}"
    try:
        return json.loads(text, parse_constant=str) if exact else orjson.loads(text)
    except RecursionError:
        raise UsageError("The body is nested too deeply. Values nest up to 64 levels.") from None
    except ValueError as error:
        raise UsageError(f"The body is not JSON: {error}.") from None


def _expanded(body: Body) -> bytes:
    """Decompress a body, but stop at the first chunk that is past a limit.

    Marks inside strings count too, even as escapes: a row travels as text, and is parsed later.
    """
    text, containers, commas = io.BytesIO(), 0, 0
    for chunk in _chunks(body):
        text.write(chunk)
        if text.tell() > body.limit:
            raise too_large(body.limit)
        containers += chunk.count(b"{") + chunk.count(b"[")
        commas += chunk.count(b",") + chunk.count(b"\\u00")
        if containers > MAX_CONTAINERS or containers + commas > MAX_VALUES:
            raise HTTPException(
                413,
                f"A call holds up to {MAX_VALUES:,} values, of which {MAX_CONTAINERS:,} may be "
                "lists and objects. Send less at a time.",
            )
    whole = text.getvalue()
    if body.encoding != "identity" and commas > MAX_COMPRESSED_VALUES and _is_crowded(whole):
        message = f"A compressed call holds up to {MAX_COMPRESSED_VALUES:,} values. Send fewer."
        raise HTTPException(413, message)
    return whole


def _is_crowded(text: bytes) -> bool:
    return any(islice(_UP_TO_A_COMMA.finditer(text), MAX_COMPRESSED_VALUES + 1, None))


def _chunks(body: Body) -> Iterator[bytes]:
    if body.encoding not in _DECOMPRESSORS:
        raise HTTPException(415, "A body is compressed with gzip or zstd.")
    try:
        with _DECOMPRESSORS[body.encoding](io.BytesIO(body.data)) as source:
            while chunk := source.read(_CHUNK):
                yield chunk
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise UsageError(f"The body is not valid {body.encoding}: {error}.") from None


def arguments(body: Body, exact: bool) -> tuple[list[Any], dict[str, Any]]:
    """Parse a call's positional and named arguments."""
    call = parsed(body, exact)
    if type(call) is dict and call.keys().isdisjoint(["args", "kwargs"]):
        return [], call
    if type(call) is dict:
        positional, named = call.get("args") or [], call.get("kwargs") or {}
        if type(positional) is list and type(named) is dict:
            return positional, named
    raise UsageError('The body of a call is {"args": [...], "kwargs": {...}}.')
