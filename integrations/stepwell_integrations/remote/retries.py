"""When to try again, and when to stop waiting."""

import math
import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

import stepwell
from stepwell_integrations.remote.errors import UnavailableError

PATIENCE = 10.0  # how long anyone waits for a server that keeps failing
FIRST_PAUSE = 0.25
_MOMENT = 2.0
_LONGEST_PAUSE = 30.0
_LONGEST_RETRY_AFTER = 300.0

# Not the interpreter's shared generator, which a training script has seeded and relies on.
_jitter = random.SystemRandom()

T = TypeVar("T")


def raise_if_temporary(status: int, headers: Mapping[str, str], message: str) -> None:
    """Raise `UnavailableError` if an HTTP reply means that the same request may work later."""
    if status >= 500 or status in (408, 425, 429):
        wait = re.fullmatch(r"\d+(\.\d+)?", headers.get("retry-after", ""))
        raise UnavailableError(message, float(wait[0]) if wait else 0, status)


def pause_after(failures: int, error: Exception, is_urgent: bool) -> float:
    """Choose a pause at random, so that a restarted server does not get every client at once."""
    pause = min(FIRST_PAUSE * 2 ** min(failures - 1, 10), 1 if is_urgent else _LONGEST_PAUSE)
    asked = min(getattr(error, "retry_after", 0), _LONGEST_RETRY_AFTER)
    return float(max(pause * _jitter.uniform(0.5, 1), asked))


def patiently(work: Callable[[], T], tries: float = math.inf, deadline: float = math.inf) -> T:
    """Repeat `work` through temporary failures, for someone who is waiting for the result."""
    failures = 0
    while True:
        try:
            return work()
        except (UnavailableError, stepwell.StoreError) as error:
            failures, deadline = failures + 1, min(deadline, time.monotonic() + PATIENCE)
            pause = pause_after(failures, error, is_urgent=True)
            if failures >= tries or time.monotonic() + pause > deadline:
                raise
            time.sleep(pause)


def is_found_at_once(find: Callable[[], object]) -> bool:
    """Tell whether a look-up finds something in a moment. The sender will tell of a fault."""
    found = threading.Event()

    def look() -> None:
        with suppress(stepwell.StepwellError, OSError):
            if find():
                found.set()

    with suppress(RuntimeError):  # no thread can start at exit
        (thread := threading.Thread(target=look, name="stepwell-look-up", daemon=True)).start()
        thread.join(_MOMENT)
    return found.is_set()
