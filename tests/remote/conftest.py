import pytest

import stepwell
from stepwell_integrations.remote import retries
from stepwell_integrations.remote.sending import sender
from tests.remote.proxy import Proxy
from tests.remote.stores import TOKENS
from tests.servers import serve


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(stepwell.Outbox, "poll_interval", 0.05)
    monkeypatch.setattr(sender, "_FIRST_LOOK", 0)


@pytest.fixture
def impatient(monkeypatch):
    """For a server that will not come back."""
    monkeypatch.setattr(retries, "PATIENCE", 0.05)


@pytest.fixture
def served(tmp_path):
    """The server's data folder."""
    return tmp_path / "served"


@pytest.fixture
def server(served):
    with serve(served, tokens=TOKENS) as running:
        yield running


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as running:
        yield running


@pytest.fixture
def url(proxy, monkeypatch):
    """Runs go to the server, through the proxy."""
    monkeypatch.setenv("STEPWELL_SERVER_URL", proxy.url)
    monkeypatch.setenv("STEPWELL_WRITE_TOKEN", TOKENS.write)
    return proxy.url
