"""Finds and compares the settings of runs: their configs, flat, with `a/b` for a nested key."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

Settings = Mapping[str, Any]

MISSING: Any = object()

_WITH_EXPONENT = re.compile(r"-?[0-9]+(\.[0-9]*)?[eE][+-]?[0-9]{1,2}")
_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


def setting(settings: Settings, key: str, default: Any = MISSING) -> Any:
    """Look a key up as it is spelled, or else with dots and slashes taken as the same."""
    if key in settings:
        return settings[key]
    path = key.replace(".", "/")
    return next((v for name, v in settings.items() if name.replace(".", "/") == path), default)


def has_settings(settings: Settings, wanted: Settings) -> bool:
    return all(comparable(setting(settings, k)) == comparable(v) for k, v in wanted.items())


def as_number(value: Any) -> Any:
    """Read text such as "1e-4", which YAML leaves as text, or "32". Give anything else back.

    "007" and "1.10" stay text: as numbers they would equal other names.
    """
    if type(value) is not str:
        return value
    if _WITH_EXPONENT.fullmatch(value):
        return float(value)
    if plain := _PLAIN.fullmatch(value):
        number = float(value) if plain[2] else int(value)
        is_exact = not plain[2] or f"{number:.{len(plain[2]) - 1}f}" == value
        return number if is_exact and not re.search(r"\.[0-9]+0$", value) else value
    return value


def comparable(value: Any) -> Hashable:
    """Give a key that is equal for equal settings, whatever the order of their dicts."""
    if isinstance(value, Mapping):
        return frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, float) and math.isnan(value):
        return (float, "nan")
    number: Hashable = as_number(value)
    return number


def differing(settings: Sequence[Settings]) -> dict[str, list[Any]]:
    """Give `side_by_side`, for the keys whose values are not the same in all of these."""
    columns = side_by_side(settings).items()
    return {key: values for key, values in columns if len(set(map(comparable, values))) > 1}


def side_by_side(settings: Sequence[Settings]) -> dict[str, list[Any]]:
    """Give each key's values. `a.b` and `a/b` are one key, unless one run has both."""
    spellings: dict[str, list[str]] = {}
    for key in dict.fromkeys(key for each in settings for key in each):
        spellings.setdefault(key.replace(".", "/"), []).append(key)
    columns = {}
    for keys in spellings.values():
        if keys[1:] and all(len(each.keys() & keys) < 2 for each in settings):
            columns[keys[0]] = [setting(each, keys[0], None) for each in settings]
        else:
            columns |= {key: [each.get(key) for each in settings] for key in keys}
    return columns
