"""Finds the programs that some tests need. Without one, a test is skipped, or in CI fails."""

import os
import shutil

import pytest


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not (found or os.environ.get("CI")):
        pytest.skip(f"No {names[0]}.")
    assert found, f"No {names[0]}."
    return found
