"""Curves hold a rich value field by field: `photo/_type`, `photo/file_path`. This joins them."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

Points = list[dict[str, Any]]

_MARK = "/_type"
_RICH = "trackio."
_FIELDS = ("_type", "_value", "file_path", "caption", "bins", "values")


def holds_rich_value(stored: Any) -> bool:
    """Whether a stored value is a rich one, or a list that begins with one."""
    first = stored[0] if stored and type(stored) is list else stored
    return type(first) is dict and str(first.get("_type")).startswith(_RICH)


def whole_keys(keys: Collection[str]) -> list[str]:
    return list(dict.fromkeys(_owners(keys).values()))


def whole_points(found: dict[str, Points]) -> dict[str, Points]:
    fields: dict[str, dict[str, Points]] = {}
    for key, owner in _owners(found).items():
        fields.setdefault(owner, {})[key[len(owner) + 1 :]] = found[key]
    return {
        key: [*parts.pop("", ()), *(_joined(parts) if parts else ())]
        for key, parts in fields.items()
    }


def named_by_kind(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Put a word such as `(table)` in place of each rich value's fields, which fill screens."""
    named: dict[str, Any] = {}
    for key, owner in _owners(summary).items():
        kind = summary.get(owner + _MARK)
        if key != owner and isinstance(kind, str) and kind.startswith(_RICH):
            named.setdefault(owner, f"({kind.removeprefix(_RICH)})")
        else:
            named[key] = summary[key]
    return named


def _owners(keys: Collection[str]) -> dict[str, str]:
    """For each key, the rich value that it is a field of, or else the key itself."""
    rich = {key.removesuffix(_MARK) for key in keys if key.endswith(_MARK)}
    split = {key: key.rpartition("/") for key in keys}
    return {
        key: o if o in rich and field in _FIELDS else key for key, (o, _, field) in split.items()
    }


def _joined(parts: dict[str, Points]) -> Iterable[dict[str, Any]]:
    waiting = {field: deque(points) for field, points in parts.items()}
    for point in parts["_type"]:
        here = {**point, "value": None}
        value = {
            field: points.popleft()["value"]
            for field, points in waiting.items()
            if points and {**points[0], "value": None} == here
        }
        yield {**point, "value": value}
