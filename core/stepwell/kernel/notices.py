"""Messages to the user.

They bypass `warnings` and `logging`: a filter could turn one into an exception inside a training
step, or hide the one message that says rows are at risk.
"""

import sys
from collections.abc import Hashable
from contextlib import suppress

# Control characters in users' text must not drive the terminal.
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def notify(message: str) -> None:
    """Write one line to stderr. Never raises."""
    # stderr may be closed, full, absent, or in use by the code that a signal interrupted.
    with suppress(Exception):
        sys.stderr.write(f"stepwell: {printable(message)}\n")
        sys.stderr.flush()


class Warnings:
    """Gives each warning once."""

    LIMIT = 100

    def __init__(self) -> None:
        self._topics: set[Hashable] = set()

    def once(self, topic: Hashable, message: str) -> None:
        if topic in self._topics or len(self._topics) >= self.LIMIT:
            return
        self._topics.add(topic)
        notify(message)
        if len(self._topics) == self.LIMIT:
            notify(f"That makes {self.LIMIT} warnings; further ones are not shown.")
