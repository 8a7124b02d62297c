import os

import pytest


@pytest.fixture(autouse=True)
def own_environment():
    """The frameworks set variables, such as the rank, that would reach later tests."""
    before = dict(os.environ)
    os.environ["HF_HUB_OFFLINE"] = "1"
    yield
    os.environ.clear()
    os.environ.update(before)
