"""The rules for a run's name, id, group and tags."""

from collections.abc import Iterable

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.encoding import storable_text

_MAX_LABEL = 1000


def checked_label(value: object) -> str | None:
    if value is None or value == "":
        return None
    text = storable_text(str(value))
    if len(text) > _MAX_LABEL or "\0" in text:
        raise UsageError(
            f"A name, id, group or tag has up to {_MAX_LABEL} characters and no NUL: {text[:40]!r}"
        )
    return text


def checked_tags(tags: Iterable[object]) -> tuple[str, ...]:
    labels = map(checked_label, [tags] if isinstance(tags, str) else tags)
    return tuple(dict.fromkeys(filter(None, labels)))
