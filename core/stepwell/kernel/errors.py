"""Every error that Stepwell raises on purpose."""

from collections.abc import Iterable


class StepwellError(RuntimeError):
    """The base class. A message names the cause and the fix in one line."""


class UsageError(StepwellError, ValueError):
    """A call or an argument that cannot work."""


class NotFoundError(StepwellError, LookupError):
    """A project, run, metric or format that does not exist."""


class QueryError(StepwellError):
    """SQL that is refused or fails."""


class StoreError(StepwellError):
    """The project's files cannot be used: damaged, read-only or on a full disk."""


class BusyError(StoreError):
    """Another process holds the project. Trying again later can work."""


class StalledError(BusyError):
    """The process that holds the project makes no progress, as when its job is suspended."""


class FormatError(StoreError):
    """The project was written by a newer Stepwell."""


def not_found(kind: str, name: str, known: Iterable[str], place: str = "") -> NotFoundError:
    """An error that names the near matches, or else some of what exists."""
    from difflib import get_close_matches

    names = list(dict.fromkeys(known))
    wanted = name.casefold()
    close = get_close_matches(wanted, [each.casefold() for each in names], n=5)
    near = [each for each in names if each.casefold() in close or wanted in each.casefold()]
    if near:
        hint = f"Did you mean {' or '.join(map(repr, near[:5]))}?"
    elif names:
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        hint = f"Choose from {', '.join(map(repr, names[:8]))}{more}."
    else:
        hint = f"There are no {kind}s yet."
    return NotFoundError(f"No {kind} {name!r}{f' in {place}' if place else ''}. {hint}")
