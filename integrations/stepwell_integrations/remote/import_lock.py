"""Makes a fork wait while a background thread loads the HTTP client.

A child that was forked during an import would have that module half made, and locked for ever.
"""

import logging  # noqa: F401 - so that a fork takes our lock before logging's, which imports need
import os
import threading

import_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=import_lock.acquire,
        after_in_parent=import_lock.release,
        after_in_child=import_lock.release,
    )
