"""Checks outside data, so that nothing is stored that a reader would choke on."""

import json
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import repeat
from typing import Any

import orjson

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.configs import ConfigSnapshot
from stepwell.kernel.records.decoding import dump
from stepwell.kernel.records.encoding import (
    MAX_DEPTH,
    MAX_ROW_BYTES,
    Snapshot,
    encode_quickly,
    storable_text,
)
from stepwell.kernel.records.model import timestamp
from stepwell.kernel.state.sections import Stamps, read_stamps

Time = str | float  # ISO 8601, or seconds since 1970
Document = Mapping[str, Any] | str | bytes  # a dict, or its JSON


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{what} must be text, not {value!r:.60}.")
    return storable_text(value)


def optional_text(value: object, what: str) -> str | None:
    return None if value is None else text(value, what)


def ids(values: Sequence[Any] | None, count: int) -> list[Any]:
    if values is not None and not set(map(type, values)) <= {str, type(None)}:
        raise UsageError("A row's id must be text.")
    return [None] * count if values is None else list(values)


def steps(values: Sequence[Any]) -> list[int]:
    try:
        return array("q", values).tolist()
    except (TypeError, OverflowError) as error:
        raise UsageError(f"A step must be a whole number of up to 63 bits: {error}.") from None


def optional_step(value: object) -> int | None:
    return None if value is None else steps([value])[0]


def times(values: Sequence[Time]) -> list[str]:
    """Text is kept as it is, since a row without an id is known by it."""
    try:
        spelled = [each if isinstance(each, str) else timestamp(each + 0) for each in values]
        for each in set(spelled):
            datetime.fromisoformat(each)
    except (TypeError, ValueError, OverflowError, OSError) as error:
        raise UsageError(f"A time must be ISO 8601 or seconds since 1970: {error}.") from None
    return spelled


def time(value: Time | None) -> str:
    return timestamp() if value is None else times([value])[0]


def json_object(value: Document) -> str:
    """Strict JSON. JSON that is strict already is kept as it is."""
    if not isinstance(value, str | bytes):
        return (encode_quickly(value) or Snapshot(value).payload).decode()
    if len(value) > MAX_ROW_BYTES:
        raise UsageError(f"A row has more than the {MAX_ROW_BYTES >> 20} MB of JSON allowed.")
    try:
        try:
            parsed = orjson.loads(value)
        except orjson.JSONDecodeError:  # perhaps a bare NaN, as Python's json module writes it
            parsed = json.loads(value)
            value = Snapshot(parsed).payload
    except (ValueError, RecursionError):
        parsed = None
    if type(parsed) is not dict:
        raise UsageError(f"Expected a JSON object, not {value!r:.60}.")
    if _is_too_deep(parsed):
        raise UsageError(f"A value is nested deeper than the {MAX_DEPTH} levels allowed.")
    # Readers take a line for a row.
    payload = value if isinstance(value, str) else value.decode()
    return dump(json.loads(payload)) if "\n" in payload or "\r" in payload else payload


def json_objects(values: Sequence[Document]) -> list[str]:
    """`json_object` of each. Plain rows, as a client sends them, need no loop in Python."""
    texts: Any = values
    with suppress(TypeError, ValueError):
        whole = "".join(texts)
        if (
            max(map(len, texts)) <= MAX_ROW_BYTES
            and "\n" not in whole
            and "\r" not in whole
            and set(map(type, map(orjson.loads, texts))) == {dict}
            and _most_containers(texts, whole) <= MAX_DEPTH
        ):
            return list(texts)
    return list(map(json_object, values))


def _most_containers(objects: Sequence[str], whole: str) -> int:
    """No fewer than any one of them has."""
    if "[" not in whole and whole.count("{") == len(objects):
        return 1
    return sum(max(map(str.count, objects, repeat(bracket))) for bracket in "{[")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 8):  # a row, a table and its cells add a few to the user's own
        inside = (each.values() if type(each) is dict else each for each in level)
        level = [item for items in inside for item in items if type(item) in (dict, list)]
        if not level:
            return False
    return True


def settings(value: Document | None) -> str | None:
    """As `json_object`, but a dict loses its credentials, as it would in `init()`."""
    if isinstance(value, Mapping):
        return ConfigSnapshot(value).payload.decode()
    return None if value is None else json_object(value)


def stamps(listed: str) -> Stamps:
    """The `stamps` of a row of `stepwell_sections`."""
    try:
        return {
            text(key, "A key"): (steps([clock])[0], text(log_id, "A log id"))
            for key, (clock, log_id) in read_stamps(listed).items()
        }
    except (TypeError, ValueError, AttributeError):
        raise UsageError(f"These are not the stamps of a section: {listed!r:.60}.") from None
