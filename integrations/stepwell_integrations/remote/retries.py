"""When to try again, and when to stop."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

import stepwell
from stepwell_integrations.remote.errors import UnavailableError

PATIENCE = 10.0  # how long anyone waits for a server that keeps failing
FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_LONGEST_RETRY_AFTER = 300.0

# Not the interpreter's shared generator, which a training script has seeded and relies on.
_jitter = random.SystemRandom()

T = TypeVar("T")


def pause_after(failures: int, error: Exception, is_urgent: bool) -> float:
    """Spread out, so that a restarted server does not get all its clients at once."""
    pause = min(FIRST_PAUSE * 2 ** min(failures - 1, 10), 1 if is_urgent else _LONGEST_PAUSE)
    asked = min(getattr(error, "retry_after", 0), _LONGEST_RETRY_AFTER)
    return float(max(pause * _jitter.uniform(0.5, 1), asked))


def patiently(work: Callable[[], T]) -> T:
    """For someone who is waiting for the result."""
    failures, failing_since = 0, None
    while True:
        try:
            return work()
        except (UnavailableError, stepwell.StoreError) as error:
            failures, failing_since = failures + 1, failing_since or time.monotonic()
            pause = pause_after(failures, error, is_urgent=True)
            if time.monotonic() + pause - failing_since > PATIENCE:
                raise
            time.sleep(pause)
