import gc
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


@pytest.fixture(autouse=True)
def quick_collections():
    """The frameworks often collect garbage, which would go over all that they have imported."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(params=["lightning", "pytorch_lightning"])
def both(request):
    from tests.frameworks.lightning_kits import package  # slow to import

    return package(request.param)


@pytest.fixture
def one():
    from tests.frameworks.lightning_kits import package  # slow to import

    return package("lightning")
