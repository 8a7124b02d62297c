import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import hatch_build


@contextmanager
def chromium():
    """A browser that can reach only this machine, and a bundle as new as its sources."""
    with sync_playwright() as playwright:
        found = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        program = found or playwright.chromium.executable_path
        if not os.path.exists(program) and not os.environ.get("CI"):
            pytest.skip("No Chromium. Run scripts/install-chromium.")
        hatch_build.refresh()
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])
