"""Where a run with `mode="disabled"` goes. It is an ordinary run, so every call on it works."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from stepwell.kernel.tracking.live_run import LiveRun


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="stepwell-disabled-"))


def remove_at_exit(run: LiveRun) -> None:
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            run.finish(exit_code=0)
            shutil.rmtree(run.data_dir, ignore_errors=True)
