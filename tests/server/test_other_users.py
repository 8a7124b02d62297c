import json
import os
import re
import socket
import subprocess
import sys
import webbrowser
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

import stepwell
from stepwell_integrations.server import owners
from tests.servers import call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells the owner")
needs_root = pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="needs a second user")

# It becomes the other user after its imports, since that user may not read this Python.
OTHER_USER = """
import encodings.idna, os, socket, sys
host, port, request, waits = sys.argv[1:]
os.setuid(54321)
with socket.create_connection((host, int(port))) as connection:
    connection.sendall(request.encode())
    print(connection.makefile().read() if waits else "")
"""
# Where the server listens, and where the client connects.
ADDRESSES = [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("127.0.0.1", "::ffff:127.0.0.1")]
DELETION = json.dumps({"project": "private", "run": "a"})


@contextmanager
def shown(host="127.0.0.1", **options):
    stepwell.init("private", "a").finish()
    if host == "::1" and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("no IPv6")
    options = {"open_browser": False, "block_thread": False, **options}
    with stepwell.show(host=host, port=0, **options) as server:
        yield server


def as_other_user(host, server, path, body="", header="Accept: */*", waits=True):
    request = (
        f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n"
        f"Connection: close\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    )
    arguments = [host, str(server.port), request, "yes" if waits else ""]
    return subprocess.check_output([sys.executable, "-S", "-c", OTHER_USER, *arguments], text=True)


@needs_root
@pytest.mark.parametrize(("listening", "host"), ADDRESSES)
def test_another_user_gets_nothing_and_the_owner_needs_no_token(listening, host):
    with shown(listening) as server:
        for path, body in (("/", ""), ("/data/projects", ""), ("/api/delete_run", DELETION)):
            reply = as_other_user(host, server, path, body)
            assert reply.startswith("HTTP/1.1 403")
            assert "private" not in reply
        with closing(HTTPConnection(host, server.port)) as own:
            own.request("GET", "/data/projects", headers={"Host": "localhost:9000"})
            assert json.load(own.getresponse()) == ["private"]
    assert len(stepwell.Project("private").runs()) == 1


@needs_root
def test_a_forwarding_header_does_not_change_whose_connection_it_is():
    with shown() as server, socket.create_connection(("127.0.0.1", server.port)) as own:
        header = f"X-Forwarded-For: 127.0.0.1:{own.getsockname()[1]}"
        reply = as_other_user("127.0.0.1", server, "/data/projects", header=header)
    assert reply.startswith("HTTP/1.1 403")


@needs_root
def test_a_closed_connection_is_nobodys_although_linux_calls_it_roots():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        as_other_user("127.0.0.1", SimpleNamespace(port=port), "/", waits=False)
        connection, client = listener.accept()
        with connection:
            assert not owners.is_ours(client, connection.getsockname())


@needs_root
def test_another_user_with_a_token_gets_in():
    with shown(require_tokens=True) as server:
        path = f"/data/projects?token={server.settings.tokens.read}"
        assert '["private"]' in as_other_user("127.0.0.1", server, path)


def test_where_owners_are_unknown_the_browser_and_clients_are_given_a_token(monkeypatch, capsys):
    opened = []
    monkeypatch.setattr(owners, "are_known", lambda: False)
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setenv("BROWSER", "any")
    with shown(project="private", open_browser=True) as server:
        assert call(server, "/data/projects").status == 401
        [link] = opened
        path, token = re.fullmatch(r".*(/\?token=(\w+))#/\?project=private", link).groups()
        cookie = {"Cookie": call(server, path).headers["set-cookie"].partition(";")[0]}
        assert call(server, "/data/projects", headers=cookie).json() == ["private"]
        with stepwell.init("sent", dir="elsewhere", server_url=server.url) as run:
            run.log({"loss": 1})
    assert stepwell.Project("sent").run(run.id).row_count == 1
    assert token not in capsys.readouterr().err


def test_a_frame_without_cookies_has_its_token_in_the_path():
    with shown(require_tokens=True) as server:
        prefix = f"/token/{server.settings.tokens.read}"
        assert call(server, f"{prefix}/").status == 200
        assert call(server, f"{prefix}/data/projects").json() == ["private"]
        assert call(server, f"{prefix}/api/delete_run", json.loads(DELETION)).status == 403
        assert call(server, "/token/wrong/data/projects").status == 401
