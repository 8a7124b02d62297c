"""Turns stored JSON back into Python values."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import orjson

NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789[, -", b"000000000::::")
_NON_FINITE_VALUE = re.compile(rb'"(?:NaN|-?Infinity)"(?!\s*:)')


def decode(payload: str | bytes) -> Any:
    """The stored value, with non-finite floats as floats and every integer exact.

    Where only text belongs, as in tags, use `parse`: there "NaN" is a word.
    """
    data = payload.encode() if isinstance(payload, str) else payload
    value = parse(data)
    return restore_floats(value) if _NON_FINITE_VALUE.search(data) else value


def parse(payload: str | bytes) -> Any:
    """JSON as it stands. orjson is faster, but rounds integers beyond 64 bits."""
    data = payload.encode() if isinstance(payload, str) else payload
    if has_long_integer(data, digits=19):
        return json.loads(data, parse_constant=str)
    return orjson.loads(data)


def dump(value: Any) -> str:
    """The reverse of `parse`."""
    return _ENCODER.encode(value)


def has_long_integer(data: bytes, digits: int) -> bool:
    """Whether a number may have this many digits before its decimal point."""
    return b":" + b"0" * digits in b":" + data.translate(_DIGITS_TO_ZERO)


def restore_floats(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return NON_FINITE.get(value, value)
    if kind is dict:
        return {key: restore_floats(item) for key, item in value.items()}
    if kind is list:
        return [restore_floats(item) for item in value]
    return value


def spell_floats(value: Any) -> Any:
    """The reverse of `restore_floats`, for strict JSON."""
    if type(value) is float and not math.isfinite(value):
        return json.dumps(value)
    if type(value) is dict:
        return {key: spell_floats(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [spell_floats(item) for item in value]
    return value


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its `a/b` address. Of two with one address, the literal key comes last."""
    nested = {key: value for key, value in values.items() if value and type(value) is dict}
    for key, value in nested.items():
        yield from leaves(value, f"{prefix}{key}/")
    for key, value in values.items():
        if key not in nested:
            yield prefix + key, value


def without_addresses(
    values: Mapping[str, Any], addresses: Collection[str], prefix: str = ""
) -> dict[str, Any]:
    """Copy values, less those at these `a/b` addresses."""
    kept = {}
    for key, value in values.items():
        if prefix + key not in addresses:
            if type(value) is not dict or not value:
                kept[key] = value
            elif rest := without_addresses(value, addresses, f"{prefix}{key}/"):
                kept[key] = rest
    return kept
