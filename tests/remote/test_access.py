import io
import pickle
import stat
import sys
from pathlib import Path
from urllib.parse import quote

import pyarrow.parquet
import pytest

import stepwell
from stepwell_integrations.frameworks.link import RunLink
from stepwell_integrations.protocol import tokens
from stepwell_integrations.server import serving, team
from stepwell_integrations.server.app import Settings, build_app
from stepwell_integrations.server.calls import artifacts, reads, uploads, writes
from tests.interop.logging_script import log_project
from tests.remote.stores import TOKENS, VIEWER, WRITER, command
from tests.servers import call, serve

WRITES = [each.__name__ for each in (*writes.CALLS, *uploads.CALLS, *artifacts.CALLS)] + ["upload"]


def test_nothing_but_the_handshake_is_open_without_a_token(server, served):
    paths = [route.path for route in build_app(server.settings).routes if route.path != "/version"]
    paths += [f"/api/{name}" for name in (*WRITES, *(each.__name__ for each in reads.CALLS))]
    for headers in ({}, {"X-Trackio-Write-Token": ""}, {"Authorization": "Bearer wrong"}):
        for path in map(quote, [*paths, "/version/../file"]):
            assert call(server, path, headers=headers).status == 401
            assert call(server, path, {}, headers).status == 401
    assert call(server, "/?token=wrong").status == 401
    assert call(server, "/version").json()["api_version"] == 1


def test_a_viewer_reads_and_cannot_write(server):
    assert call(server, "/file", headers=VIEWER).status == 404
    assert call(server, "/api/get_all_projects", {}, VIEWER).json() == {"data": []}
    assert {call(server, f"/api/{name}", {}, VIEWER).status for name in WRITES} == {403}


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", WRITER),
        ("", {**WRITER, "Authorization": "Bearer for-the-hub"}),
        ("", {"Authorization": f"Bearer {TOKENS.write}"}),
        ("", {"Cookie": f"trackio_write_token={TOKENS.write}"}),
        (f"?write_token={TOKENS.write}", {}),
    ],
)
def test_the_ways_to_give_a_token(server, query, headers):
    assert call(server, f"/api/bulk_log{query}", {"logs": []}, headers).status == 200


@pytest.mark.parametrize("link", [f"/?token={TOKENS.read}", f"/?write_token={TOKENS.write}"])
def test_a_link_leaves_a_viewers_cookie_and_no_token_in_the_address(server, link):
    reply = call(server, link)
    assert (reply.status, reply.headers["location"]) == (303, "./")
    cookie, *attributes = reply.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert call(server, "/api/get_all_projects", {}, {"Cookie": cookie}).status == 200
    assert call(server, "/api/bulk_log", {"logs": []}, {"Cookie": cookie}).status == 403


def test_a_server_with_tokens_takes_any_name_but_no_other_sites_page(server):
    team_host = {**VIEWER, "Host": "lab:7860"}
    for origin, status in (("http://lab:7860", 200), ("http://other.example", 403)):
        headers = {**team_host, "Origin": origin}
        assert call(server, "/api/get_all_projects", {}, headers).status == status


def test_on_loopback_no_token_is_needed_but_other_sites_cannot_write(served):
    with serve(served) as server:
        assert call(server, "/api/bulk_log", {"logs": []}).status == 200
        assert call(server, "/api/bulk_log", {}, {"Origin": "http://other.example"}).status == 403
        assert call(server, "/api/bulk_log", b"{}", {"Content-Type": "text/plain"}).status == 415


@pytest.fixture
def show(monkeypatch):
    """`stepwell.show`, which whatever its host listens on loopback only."""
    listen = serving._listen
    monkeypatch.setattr(serving, "_listen", lambda host, port: listen("127.0.0.1", 0))
    return lambda **options: stepwell.show(open_browser=False, block_thread=False, **options)


@pytest.mark.parametrize("options", [{"host": "0.0.0.0"}, {"host": ""}, {"require_tokens": True}])
def test_tokens_are_made_once_and_kept_private(show, options, folder, capsys):
    with show(**options) as first:
        assert call(first, "/").status == 401
    with show(**options) as second:
        made = second.settings.tokens
        assert call(second, f"/?token={made.read}").status == 303
    assert made == first.settings.tokens
    assert len(set(made)) == 2
    file = tokens.file_of(str(folder.resolve()))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not file.is_relative_to(folder)
    said = "".join(capsys.readouterr()) + repr(second.settings)
    assert str(file) in said
    assert not any(token in said for token in made)


def test_off_loopback_there_is_no_server_without_tokens(folder):
    with pytest.raises(stepwell.UsageError, match="needs tokens"):
        Settings(folder, "0.0.0.0")


def test_a_terminal_gets_whole_links_but_never_a_token_from_the_environment(folder, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("STEPWELL_WRITE_TOKEN", TOKENS.write)
    chosen = team.tokens_of(folder)
    team.announce("http://lab:7860/", Settings(folder), chosen)
    assert chosen.write == TOKENS.write
    assert f"http://lab:7860/?token={chosen.read}" in terminal.getvalue()
    assert TOKENS.write not in terminal.getvalue()


@pytest.mark.parametrize("read", ["short", TOKENS.write])
def test_weak_tokens_are_refused(folder, monkeypatch, read):
    monkeypatch.setenv("STEPWELL_WRITE_TOKEN", TOKENS.write)
    monkeypatch.setenv("STEPWELL_READ_TOKEN", read)
    with pytest.raises(stepwell.UsageError):
        team.tokens_of(folder)


def test_the_token_is_in_no_message_store_pickle_or_export(proxy, served, monkeypatch, capsys):
    address = f"{proxy.url}/?write_token={TOKENS.write}".replace("//", "//me:hush-hush@")
    monkeypatch.setenv("STEPWELL_SERVER_URL", address)
    monkeypatch.setattr(sys, "argv", ["train.py", "--server", address])
    monkeypatch.setattr(sys, "orig_argv", ["python", *sys.argv])
    log_project(stepwell, "p")
    proxy.fault = lambda request: 403
    with stepwell.init("p", config={"server": address}) as run:
        run.log({"loss": 1})
        Path("run.pickle").write_bytes(pickle.dumps([run, RunLink("p", server_url=address)]))
    for format in ("parquet", "static", "jsonl"):
        stepwell.Project("p").export(f"out-{format}", format)
    Path("said").write_text("".join(capsys.readouterr()) + command("status").output)
    assert proxy.seen[0].headers["authorization"].startswith("Basic ")
    secrets = (TOKENS.write.encode(), b"hush-hush")
    files = (path for path in Path.cwd().rglob("*") if path.is_file())
    holding = [path for path in files if any(each in path.read_bytes() for each in secrets)]
    assert holding == [tokens.file_of(proxy.url)]
    exported = stepwell.Project("p").export("marked", "parquet")
    assert set(pyarrow.parquet.read_table(exported[0])["space_id"].to_pylist()) == {None}
