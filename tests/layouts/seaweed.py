"""A real S3-compatible server on loopback."""

import json
import os
import random
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import pytest
from pyarrow import fs

from tests.programs import eventually

KEY, SECRET, REGION = "made-up-key", "made-up-secret", "us-east-1"
_FROM_CI = Path(__file__).parents[2] / ".seaweedfs" / "bin"
_PORTS = [f"-{s}.port{p}" for s in ("master", "volume", "filer", "s3") for p in ("", ".grpc")]


def client(port, **options):
    endpoint = f"http://127.0.0.1:{port}"
    keys = {"access_key": KEY, "secret_key": SECRET}
    return fs.S3FileSystem(endpoint_override=endpoint, region=REGION, **keys, **options)


def url(port, path, secret=SECRET):
    """An address with all that a client needs, so that it asks nobody else."""
    options = f"region={REGION}&endpoint_override=127.0.0.1:{port}&scheme=http"
    return f"s3://{KEY}:{secret}@runs/{path}?{options}"


@contextmanager
def serve(folder):
    """Gives the port. The server has the bucket `runs`."""
    if not (program := shutil.which("weed") or shutil.which("weed", path=_FROM_CI)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SeaweedFS is missing: see .ci/run")
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    options = """server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -master.volumeSizeLimitMB=1024 -master.raftHashicorp -master.electionTimeout=300ms
        -master.heartbeatInterval=100ms -volume.max=20 -volume.minFreeSpace=0 -filer
        -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock
        -s3.port.iceberg=0"""
    command = [program, *options.split(), *(f"{flag}={port}" for flag, port in ports.items())]
    one_volume = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # it waits 15 s before a second
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, env=one_volume, stdout=log, stderr=log)
    try:
        eventually(lambda: server.poll() is not None or _is_ready(ports["-s3.port"]), 120)
        assert server.poll() is None, (folder / "log").read_text()
        yield ports["-s3.port"]
    finally:
        server.kill()
        server.wait()


def _free_ports(count):
    """From below those that the system hands out, since the server takes seconds to bind them."""
    start = random.SystemRandom().randrange(20_000, 32_000)
    return list(islice(filter(_is_free, range(start, 32_768)), count))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _is_ready(port):
    try:
        socket.create_connection(("127.0.0.1", port), 1).close()
        files = client(port, allow_bucket_creation=True)
        files.create_dir("runs")
        with files.open_output_stream("runs/ready") as file:
            file.write(b"x" * 2000)
    except OSError:
        return False
    return True
