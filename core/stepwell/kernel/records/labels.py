"""The rules for a run's name, id, group and tags, and for other short texts."""

import re
from collections.abc import Iterable

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.encoding import storable_text

_MAX_LABEL = 1000
MAX_TEXT = 100_000  # characters of an alert, a note or a traceback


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
    is_one = isinstance(tags, str) or not isinstance(tags, Iterable)
    labels = map(checked_label, [tags] if is_one else tags)
    return tuple(dict.fromkeys(filter(None, labels)))


def checked_kind(name: object) -> str:
    """Check the name of a kind of record, or of a section. Single letters are the journal's."""
    if not (isinstance(name, str) and re.fullmatch(r"[\w.-]{2,100}", name, re.ASCII)):
        raise UsageError(f"A kind has 2 to 100 ASCII letters, digits or '._-', not {name!r:.60}.")
    return name


def bounded(text: object) -> str:
    """Text that SQLite can hold, without its middle if it is very long."""
    whole = str(text)
    if len(whole) > MAX_TEXT:
        whole = f"{whole[: MAX_TEXT // 2]} [cut] {whole[-MAX_TEXT // 2 :]}"
    return storable_text(whole).replace("\0", "\\x00")


def fingerprint(*parts: object, data: bytes = b"") -> str:
    """An id, shaped like a run's, that is the same whenever these are."""
    import hashlib

    return hashlib.sha256(repr(parts).encode(errors="replace") + data).hexdigest()[:32]
