import gzip
import hashlib
import json
import shutil
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import stepwell
from stepwell_integrations.server.calls import artifacts, bodies, reads, uploads, writes
from tests.programs import eventually, sql, start
from tests.remote.stores import VIEWER, WRITER, steps
from tests.servers import call

JSON = {**WRITER, "Content-Type": "application/json"}
MULTIPART = {**WRITER, "Content-Type": "multipart/form-data; boundary=edge"}
RUN = {"project": "p", "run": "r", "run_id": "r1"}
TIME = "2030-01-02T03:04:05.000006+00:00"


def api(server, name, **arguments):
    return call(server, f"/api/{name}", {"args": [], "kwargs": arguments}, WRITER)


def multipart(*contents):
    head = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="x"\r\n\r\n'
    return b"".join(head + content + b"\r\n" for content in contents) + b"--edge--\r\n"


def uploaded(server, content, name="x.txt"):
    [path] = call(server, "/api/upload", multipart(content), MULTIPART).json()["paths"]
    return {"path": path, "orig_name": name}


def columns(*payloads):
    count = len(payloads)
    ids = list(map(str, range(count)))
    rows = {"steps": [0] * count, "timestamps": [TIME] * count, "ids": ids, "payloads": payloads}
    return [{"kind": "metrics", **rows}]


def test_bulk_log_is_trackios_and_keeps_a_timestamp(server, served):
    logs = [
        {
            **RUN,
            "metrics": {"a": 1},
            "step": 5,
            "log_id": "x",
            "timestamp": TIME,
            "config": {"c": 1},
        },
        {**RUN, "metrics": {"a": float("nan"), "big": 10**30}, "step": None, "log_id": "y"},
        {"project": "p", "run": "named", "metrics": {"a": 3}, "log_id": "z"},
    ]
    for _ in range(2):
        assert api(server, "bulk_log", logs=logs, hf_token=None).json() == {"data": None}
    assert sql(
        served / "p.db", "SELECT run_id, step, timestamp = ?, metrics FROM metrics", TIME
    ) == [
        ("r1", 5, True, '{"a":1}'),
        ("r1", 6, False, f'{{"a":"NaN","big":{10**30}}}'),
        ("named", 0, False, '{"a":3}'),
    ]
    flat = call(server, "/api/get_logs", {"project": "p", "run": "r"}, VIEWER).json()["data"]
    assert flat[0] == {"a": 1, "step": 5, "timestamp": TIME}
    positional = call(server, "/api/get_run_summary", {"args": ["p", "r"]}, VIEWER).json()["data"]
    assert (positional["config"], positional["last_step"]) == ({"c": 1}, 6)
    assert api(server, "rename_run", project="p", old_name="r", new_name="s").status == 200
    assert api(server, "delete_run", project="p", run="named").status == 200
    assert [run.name for run in stepwell.Project("p", served).runs()] == ["s"]
    assert api(server, "no_such_call").status == 404


@pytest.mark.parametrize(
    "payload", ["[1]", '{"a":1', '{"a":1},{"b":2}', "", '{"a":' + "[" * 200 + "]" * 200 + "}", 7]
)
def test_a_bad_row_is_refused_and_nothing_of_its_call_is_stored(server, served, payload):
    assert api(server, "stepwell_apply", **RUN, records=columns("{}", payload)).status == 400
    assert steps(served) == []


@pytest.mark.parametrize("project", ["../outside", "a/b", ".hidden", "", None, "x" * 300])
def test_a_project_name_cannot_leave_the_folder(server, tmp_path, project):
    logs = [{**RUN, "project": project, "metrics": {}, "step": 0}]
    assert api(server, "bulk_log", logs=logs).status == 400
    assert list(tmp_path.rglob("*.db")) == []


@pytest.mark.parametrize(
    "place",
    [{"run": "../../..", "step": None}, {"run": None, "relative_path": "../../.."}, {"path": "/x"}],
)
def test_a_media_path_cannot_leave_the_project(server, tmp_path, place):
    entry = {"project": "p", "uploaded_file": uploaded(server, b"content"), **place}
    assert api(server, "bulk_upload_media", uploads=[entry]).status == 400
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_only_uploads_can_be_claimed_and_only_media_fetched(server, served, tmp_path):
    (private := tmp_path / "private").write_text("private")
    entry = {**RUN, "step": 0, "uploaded_file": {"path": str(private), "orig_name": "x.html"}}
    assert api(server, "bulk_upload_media", uploads=[entry]).status == 400
    entry["uploaded_file"] = uploaded(server, b"<script>", "x.html")
    assert api(server, "bulk_upload_media", uploads=[entry]).status == 200
    (served / "media" / "p" / "link").symlink_to(private)
    for path in (private, "../../private", "p/link", "p", "%00"):
        assert call(server, f"/file?path={path}", headers=VIEWER).status == 404
    reply = call(server, "/file?path=p/r/0/x.html", headers=VIEWER)
    assert reply.body == b"<script>"
    assert reply.headers["content-disposition"].startswith("attachment")


def test_a_blob_is_checked_against_its_digest(server):
    digest = hashlib.sha256(b"sound").hexdigest()
    for content, status, present in ((b"wrong", 400, []), (b"sound", 200, [digest])):
        uploads = [{"digest": digest, "uploaded_file": uploaded(server, content)}]
        assert (
            api(server, "bulk_upload_artifact_blob", project="p", uploads=uploads).status == status
        )
        found = api(server, "check_artifact_blobs", project="p", digests=[digest])
        assert found.json()["data"] == {"present": present}


def test_a_broken_or_oversized_upload_leaves_nothing(server, served, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_FILES", 2)
    for body, status in (
        (multipart(b"x")[:-12], 400),
        (b"junk", 400),
        (multipart(*[b""] * 3), 413),
    ):
        assert call(server, "/api/upload", body, MULTIPART).status == status
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {**MULTIPART, "Content-Length": "100000000"}
        connection.request("POST", "/api/upload", multipart(bytes(2 << 20))[:-12], headers)
        eventually(lambda: list((served / ".uploads").iterdir()))
    eventually(lambda: not list((served / ".uploads").iterdir()))
    full = shutil.disk_usage(served)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    assert call(server, "/api/upload", multipart(b"x"), MULTIPART).status == 507


@pytest.mark.parametrize(
    ("name", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)]
)
def test_compressed_bodies(server, served, name, compress):
    body = compress(json.dumps({**RUN, "records": columns("{}")}).encode())
    for sent, status in ((body[:-9], 400), (b"junk", 400), (body, 200)):
        assert (
            call(server, "/api/stepwell_apply", sent, {**JSON, "Content-Encoding": name}).status
            == status
        )
    assert steps(served) == [0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_what_is_past_a_limit_is_refused_within_little_memory(served):
    source = """
        import resource, sys, stepwell
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        server = stepwell.show(dir=sys.argv[1], port=0, open_browser=False, block_thread=False)
        print(server.port, flush=True)
        input()
        print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
    """
    with start(source, served) as process:
        process.port = int(process.stdout.readline())
        zstd = {**JSON, "Content-Encoding": "zstd"}
        gigabytes = zstandard.compress(bytes(64 << 20)) * 160
        crowded = zstandard.compress(b"[" + b"[]," * (bodies.MAX_CONTAINERS + 1) + b"[]]")
        announced = {**JSON, "Content-Length": str(bodies.WRITE_BYTES + 1)}
        for name, body, headers, status in (
            ("bulk_log", gigabytes, zstd, 413),
            ("bulk_log", crowded, zstd, 413),
            ("bulk_log", b"", announced, 413),
            ("query_project", bytes(bodies.READ_BYTES + 1), JSON, 413),
            ("bulk_log", b"[" * 1_000_000, JSON, 400),
            ("stepwell_apply", b"[" * 1_000_000, JSON, 400),
        ):
            assert call(process, f"/api/{name}", body, headers).status == status
        with closing(HTTPConnection("127.0.0.1", process.port)) as connection:
            endless = (bytes(1 << 20) for _ in range(3))  # chunked, so with no length announced
            connection.request("POST", "/api/query_project", endless, JSON)
            assert connection.getresponse().status == 413
        big = multipart(bytes(300 << 20))
        assert call(process, "/api/upload", big, MULTIPART).status == 200
        peak_kilobytes = int(process.communicate("\n")[0])
    shutil.rmtree(served)
    assert peak_kilobytes < 280_000


WORDS = st.sampled_from(["p", "r", "r1", "input", "output", "runs", "\ud800", TIME, "{}", ""])
KEYS = [
    "project",
    "run",
    "run_id",
    "metrics",
    "step",
    "steps",
    "payloads",
    "kind",
    "ids",
    "direction",
    "name",
    "record",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
    max_leaves=6,
)
CALLS = [each.__name__ for module in (reads, writes, uploads, artifacts) for each in module.CALLS]


@settings(max_examples=250, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from([n for n in CALLS if n != "query_project"]),
    st.booleans(),
    st.lists(VALUES, max_size=5),
)
def test_no_arguments_cause_a_fault_of_the_server(server, name, in_project, arguments):
    api(server, "stepwell_apply", **RUN, records=columns('{"a":1}'))
    reply = call(server, f"/api/{name}", {"args": ["p", "r"] * in_project + arguments}, WRITER)
    assert reply.status < 500
    assert reply.json().keys() & {"data", "error"}
