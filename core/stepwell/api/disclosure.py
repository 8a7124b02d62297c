"""What a published export holds of the things that are private by default."""

from collections.abc import Collection

from stepwell.features.code.records import CODE
from stepwell.features.console.records import LAST_OUTPUT, LINES, UNFINISHED
from stepwell.kernel.errors import not_found
from stepwell.kernel.state import registry

_KINDS = {"console": (LINES, UNFINISHED), "code": (CODE,)}


def checked_inclusions(given: Collection[str] | None) -> list[str]:
    """Each may name several, with commas between."""
    names = [name.strip() for each in given or () for name in each.split(",")]
    for name in set(names) - _KINDS.keys():
        raise not_found("thing to include", name, _KINDS)
    return names


def published_kinds(included: Collection[str]) -> list[str]:
    public = [kind.name for kind in registry.kinds.values() if kind.public]
    return [*public, *(kind for name in included for kind in _KINDS[name])]


def published_columns(included: Collection[str]) -> dict[str, str]:
    """Give the SQL that stands for an alert's text, which may end in lines of output."""
    if "console" in included:
        return {}
    return {"text": f"substr(text, 1, instr(text || '{LAST_OUTPUT}', '{LAST_OUTPUT}') - 1)"}
