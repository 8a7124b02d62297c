import json
import re
import signal
from contextlib import closing, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import psutil
import pytest

import stepwell
from tests import programs
from tests.servers import call


def test_show_serves_the_folder_until_closed():
    stepwell.init("first").finish()
    with stepwell.show("first", port=0, open_browser=False, block_thread=False) as server:
        assert call(server, "/data/projects").json() == ["first"]
    with pytest.raises(ConnectionRefusedError):
        call(server, "/data/projects")


def test_the_command_prints_its_address_and_ends_cleanly_on_ctrl_c():
    source = """
        from stepwell.cli import main
        main()
    """
    process = programs.start(source, "show", "--port", "0", "--no-browser")
    port = re.search(r"http://127.0.0.1:(\d+)/", process.stderr.readline())[1]
    assert call(SimpleNamespace(port=int(port)), "/data/projects").json() == []
    process.send_signal(signal.SIGINT)
    assert programs.wait(process).stderr == ""


def test_a_port_in_use_and_a_misspelt_project_are_explained(server):
    with pytest.raises(stepwell.UsageError, match="Choose another host or port"):
        stepwell.show(port=server.port)
    stepwell.init("first").finish()
    with pytest.raises(stepwell.NotFoundError, match="Did you mean 'first'"):
        stepwell.show("frist")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
    ],
)
def test_host_and_origin_are_checked(server, headers, status):
    assert call(server, "/data/projects", headers=headers).status == status


def test_a_killed_server_leaves_no_query_running():
    stepwell.init("p").finish()
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    source = "import stepwell; stepwell.show(port=0, open_browser=False)"
    with programs.start(source) as process:
        port = int(re.search(r":(\d+)/", process.stderr.readline())[1])
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            body = json.dumps({"project": "p", "query": endless})
            connection.request(
                "POST", "/api/query_project", body, {"Content-Type": "application/json"}
            )
            [query] = programs.eventually(psutil.Process(process.pid).children)
            programs.eventually(lambda: any("p.db" in file.path for file in query.open_files()))
            process.kill()

    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return query.status() == psutil.STATUS_ZOMBIE
        return True

    try:
        programs.eventually(has_ended, timeout=5)
    finally:
        with suppress(psutil.NoSuchProcess):
            query.kill()
