"""Starts runs that go on beside the program's own."""

import contextvars
from typing import Any

import stepwell


def start_side_run(**options: Any) -> stepwell.Run:
    """Start a run that does not take the place of the calling thread's current one."""
    return contextvars.Context().run(lambda: stepwell.init(**options))
