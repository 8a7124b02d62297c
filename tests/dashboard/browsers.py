import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import hatch_build


@contextmanager
def chromium():
    """A browser, and a bundle as new as its sources. The headless shell takes half the time."""
    with sync_playwright() as playwright:
        browser = launch(playwright.chromium, "chromium-headless-shell", "chromium")
        hatch_build.refresh()
        yield browser


def launch(browser_type, *names):
    """The first of these programs, able to reach only this machine."""
    program = next(filter(None, map(shutil.which, names)), browser_type.executable_path)
    if not os.path.exists(program) and not os.environ.get("CI"):
        pytest.skip("No Chromium. Run scripts/install-chromium.")
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return browser_type.launch(executable_path=program, args=[offline])
