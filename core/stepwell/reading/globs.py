"""Globs over keys: `*` stands for any text, slashes included, and `?` for one character."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

from stepwell.reading.expressions import is_expression


def is_glob(text: str) -> bool:
    """Tell a glob from a plain key, and from an expression that multiplies."""
    return ("*" in text or "?" in text) and not is_expression(text)


@lru_cache(1024)
def matcher(glob: str) -> Callable[[str], object]:
    """Make a test for keys. Brackets are literal, since keys such as `test[1]/mean` have them."""
    return re.compile(fnmatch.translate(glob.replace("[", "[[]"))).match


def expand(wanted: Iterable[str], known: Collection[str]) -> list[str]:
    """Replace each glob by the known keys that it matches, unless it is itself one of them.

    A glob that matches nothing stays, to be reported like any other missing key.
    """
    found: dict[str, None] = {}
    for text in wanted:
        matches = list(filter(matcher(text), known)) if is_glob(text) and text not in known else ()
        found.update(dict.fromkeys(matches or [text]))
    return list(found)
