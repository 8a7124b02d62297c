"""Writes strict JSON in which every integer is exact."""

import json
from typing import Any

import orjson


def dumps(value: Any) -> bytes:
    """Encode `value` on one line. NaN and the infinities become null, as in Trackio's replies."""
    try:
        return orjson.dumps(value)
    except TypeError:  # an integer beyond 64 bits
        finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
        return json.dumps(finite, separators=(",", ":")).encode()
