import httpx2
import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils._http import default_client_factory

import stepwell
from tests.hub.fake_hub import TOKEN, FakeHub
from tests.interop.logging_script import log_project


def _loopback_client():
    def check(request):
        assert request.url.host == "127.0.0.1", request.url

    client = default_client_factory()
    client.event_hooks["request"].insert(0, check)
    client.timeout = httpx2.Timeout(120)
    return client


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """The real client, in this process and its children, can reach only this fake."""
    fake = FakeHub()
    monkeypatch.setenv("HF_ENDPOINT", fake.url)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    read_at_import = {
        "ENDPOINT": fake.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": fake.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hf" / "hub"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in read_at_import.items():
        monkeypatch.setattr(constants, name, value)
    huggingface_hub.set_client_factory(_loopback_client)
    yield fake
    huggingface_hub.set_client_factory(default_client_factory)
    fake.close()


@pytest.fixture
def project():
    log_project(stepwell, "p")
    return stepwell.Project("p")
