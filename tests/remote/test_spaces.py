"""The Hub is a loopback fake, which says that a Space's host is the proxy."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import stepwell
from stepwell_integrations.protocol import address, tokens
from tests.programs import sql
from tests.remote.stores import TOKENS, command, pending, steps

HUB_TOKEN = "hf_" + "x" * 34


@pytest.fixture(autouse=True)
def hub(proxy, monkeypatch):
    spaces = {"me/live": {"sdk": "docker", "host": proxy.url}, "me/page": {"sdk": "static"}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            space = spaces.get(name := self.path.removeprefix("/api/spaces/").rstrip("?"))
            self.send_response(200 if space else 404)
            self.send_header("X-Error-Code", "" if space else "RepoNotFound")
            self.end_headers()
            self.wfile.write(json.dumps({"id": name, **(space or {})}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as fake:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{fake.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", HUB_TOKEN)
        threading.Thread(target=fake.serve_forever, args=[0.02], daemon=True).start()
        yield
        fake.shutdown()


def test_a_run_reaches_a_space_with_both_tokens(proxy, served):
    tokens.remember("me/live", TOKENS.write)
    with stepwell.init("p", "r", space_id="me/live") as run:
        run.log({"loss": 1})
    assert steps(served) == [0]
    assert {each.headers["authorization"] for each in proxy.seen} == {f"Bearer {HUB_TOKEN}"}
    assert not any(HUB_TOKEN.encode() in each.body for each in proxy.seen)
    for space in ("me/live", "https://huggingface.co/spaces/me/live"):
        assert command("list", "projects", "--space", space).stdout.split() == ["p"]


def test_a_server_of_ones_own_never_gets_the_hub_token(url, proxy):
    stepwell.init("p").finish()
    command("list", "runs", "--project", "p", "--space", url)
    assert proxy.seen
    assert HUB_TOKEN not in repr(proxy.seen)


@pytest.mark.parametrize(
    ("url", "is_on_hub"),
    [
        ("https://me-live.hf.space", True),
        ("http://me-live.hf.space", False),
        ("https://me-live.hf.space.example", False),
        ("https://me-live.hf.space@other.example", False),
        ("https://other.example/me.hf.space", False),
        ("https://myhf.space", False),
    ],
)
def test_which_addresses_count_as_the_hubs(url, is_on_hub):
    assert address.of_server(url).is_on_hub == is_on_hub


@pytest.mark.parametrize(("space", "words"), [("me/none", "no Space"), ("me/page", "is static")])
def test_a_space_without_a_server_is_reported(space, words, folder, capsys):
    with stepwell.init("p", space_id=space) as run:
        run.log({"loss": 1})
    assert capsys.readouterr().err.count(words) == 1
    assert sql(folder / "p.db", "SELECT space_id FROM metrics") == [(space,)]
    assert "--sdk docker" in pending()[0]["refusal"]
