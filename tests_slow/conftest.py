"""Tests on libraries that the default suite lacks. `scripts/test-frameworks` runs them."""

import os
import socket

import pytest

from tests.conftest import folder  # noqa: F401


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Switch off the libraries' telemetry, and fail a test in which W&B's server is called."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = {
            "WANDB_BASE_URL": f"http://127.0.0.1:{server.getsockname()[1]}",
            "WANDB_MODE": "offline",
            "WANDB_ERROR_REPORTING": "false",
            "DO_NOT_TRACK": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
            "KERAS_BACKEND": "torch",
            "KERAS_HOME": os.path.abspath("keras-home"),
            "OMP_NUM_THREADS": "1",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
