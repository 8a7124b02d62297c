import pytest

from tests.remote.stores import TOKENS
from tests.servers import call, serve

PAGE = {"Accept": "text/html"}


@pytest.fixture
def server(folder):
    with serve(folder, tokens=TOKENS) as running:
        yield running


def test_a_wrong_token_is_told_from_none_and_a_stray_space_is_forgiven(server):
    assert b"not this server's" not in call(server, "/", headers=PAGE).body
    assert b"not this server's" in call(server, "/?token=wrong", headers=PAGE).body
    assert call(server, f"/?token={TOKENS.read}+", headers=PAGE).status == 303


def test_a_long_range_gets_the_whole_file(server, folder):
    (file := folder / "media/p/r/0/a.png").parent.mkdir(parents=True)
    file.write_bytes(b"0123456789")
    path = f"/file?path=p/r/0/a.png&token={TOKENS.read}"
    assert call(server, path, headers={"Range": "bytes=2-3"}).body == b"23"
    assert call(server, path, headers={"Range": "bytes=" + "2-3," * 99}).body == b"0123456789"
