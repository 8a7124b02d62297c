import gzip
import json
import sys

import pytest
import zstandard

import stepwell
from tests import programs
from tests.servers import call

JSON = {"Content-Type": "application/json"}
CAPPED_SERVER = """
    import resource, stepwell
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    server = stepwell.show(port=0, open_browser=False, block_thread=False)
    print(server.port, flush=True)
    input()
    print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_small_body_of_millions_of_scalars_is_refused_within_little_memory():
    def row_as_text(comma):
        numbers = (b"0.5" + comma) * 8_000_000
        return b'{"project":"p","metrics":{"payloads":["{\\"a\\":[%b1]}"]}}' % numbers

    scalars = b'{"logs":[' + b"0.5," * 8_000_000 + b"1]}"
    cases = [
        ("bulk_log", "gzip", gzip.compress(scalars, 1)),
        ("bulk_log", "gzip", gzip.compress(b'{"\\\\":"\\"","logs":[' + b"0," * 2_000_000 + b"1]}")),
        *(
            (name, "zstd", zstandard.compress(scalars))
            for name in ("stepwell_apply", "bulk_upload_media", "query_project")
        ),
        ("stepwell_apply", "zstd", zstandard.compress(row_as_text(b","))),
        ("stepwell_apply", "zstd", zstandard.compress(row_as_text(b"\\u002c"))),
    ]
    with programs.start(CAPPED_SERVER) as server:
        server.port = int(server.stdout.readline())
        statuses = [
            call(server, f"/api/{name}", body, {**JSON, "Content-Encoding": encoding}).status
            for name, encoding, body in cases
        ]
        peak_kilobytes = int(server.communicate("\n")[0])
    assert statuses == [413] * len(cases)
    assert peak_kilobytes < 200_000


def test_a_full_batch_of_the_densest_rows_is_stored(server):
    count, payload = 24_000, json.dumps({"a": [0] * 170}, separators=(",", ":"))
    columns = {
        "kind": "metrics",
        "ids": [f"row-{step}" for step in range(count)],
        "steps": list(range(count)),
        "timestamps": ["2025-01-01T00:00:00+00:00"] * count,
        "payloads": [payload] * count,
    }
    body = json.dumps({"project": "p", "run": "a", "run_id": "a", "records": [columns]}).encode()
    assert len(body) > 8 << 20
    headers = {**JSON, "Content-Encoding": "zstd"}
    assert call(server, "/api/stepwell_apply", zstandard.compress(body), headers).status == 200
    assert stepwell.Project("p").run("a").row_count == count


def test_long_integers_come_back_exact(server):
    config = {"seed": 2**80 + 1}
    entry = {"project": "p", "run": "a", "metrics": {"n": 2**70 + 1}, "step": 0, "config": config}
    assert call(server, "/api/bulk_log", {"logs": [entry]}).status == 200
    [row] = call(server, "/api/get_logs", {"project": "p", "run": "a"}).json()["data"]
    assert row["n"] == 2**70 + 1
