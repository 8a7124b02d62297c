"""Refuses an edit of something that has changed since its editor last saw it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stepwell.kernel.errors import UsageError


class Revision(NamedTuple):
    """A new value, and the one that it is meant to replace. None stands for no value."""

    seen: Any
    value: Any


class ConflictError(UsageError):
    """`current` has the stored value of each key that someone else has changed."""

    def __init__(self, current: Mapping[str, Any]) -> None:
        keys = ", ".join(map(repr, list(current)[:5]))
        super().__init__(f"Someone else has changed {keys} meanwhile. Nothing was saved.")
        self.current = dict(current)


def refuse_conflicts(stored: Mapping[str, Any], revisions: Mapping[str, Revision]) -> None:
    """Raise unless each key holds what was seen, or already what is wanted."""
    if current := {k: stored.get(k) for k, pair in revisions.items() if stored.get(k) not in pair}:
        raise ConflictError(current)
