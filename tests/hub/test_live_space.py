import os
import re
import shlex
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from huggingface_hub import SpaceCard

import stepwell
from tests.hub.fake_hub import TOKEN, Repo
from tests.programs import eventually

KEY = ("space", "me/team")
DEPLOY = {"space_id": "me/team", "sdk": "docker"}


class Container:
    """Does what the Space's Dockerfile says, on loopback and with a folder for the bucket."""

    def __init__(self, folder):
        self.folder, self.process, self._lock = folder, None, threading.Lock()

    def run(self, repo):
        with self._lock:
            if self.process is None:
                self._start(repo)
        return "RUNNING"

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def _start(self, repo):
        steps = dict(line.split(" ", 1) for line in repo.files["Dockerfile"].decode().splitlines())
        variables = dict(each.split("=") for each in shlex.split(steps["ENV"]))
        assert int(variables["PORT"]) == SpaceCard(repo.files["README.md"].decode()).data.app_port
        [mount] = (volume["mountPath"] for volume in repo.volumes)
        stored = self.folder / "bucket" / Path(variables["STEPWELL_DIR"]).relative_to(mount)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        site = self._installed(repo)
        own = {"HOST": "127.0.0.1", "PORT": str(port), "STEPWELL_DIR": stored, "PYTHONPATH": site}
        environment = {"PATH": site / "bin", "HOME": self.folder, **repo.secrets, **own}
        self.process = subprocess.Popen(["/bin/sh", "-c", steps["CMD"]], env=environment)
        repo.host = f"http://127.0.0.1:{port}"
        eventually(lambda: _listens(port), 120)

    def _installed(self, repo):
        if not (site := self.folder / "site").exists():
            [name] = (name for name in repo.files if name.startswith("wheels/"))
            (wheel := self.folder / name).parent.mkdir(parents=True)
            wheel.write_bytes(repo.files[name])
            offline = ["--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"]
            install = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site]
            subprocess.run([*install, wheel], check=True)
        return site


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True


@pytest.fixture
def container(hub, tmp_path):
    container = Container(tmp_path / "container")
    hub.run_space = container.run
    yield container
    container.stop()


@pytest.fixture
def never_runs(hub):
    hub.run_space = lambda repo: "BUILD_ERROR"

    def deploy(**options):
        with pytest.raises(stepwell.StepwellError, match="stage BUILD_ERROR"):
            stepwell.sync("p", **DEPLOY, **options)

    return deploy


def runs_on(space, token):
    url, headers = f"{space.host}/api/get_runs_for_project", {"x-trackio-write-token": token}
    reply = httpx2.post(url, json={"project": "p"}, headers=headers, trust_env=False, timeout=120)
    return [run["name"] for run in reply.json()["data"]] if reply.is_success else reply.status_code


@pytest.mark.usefixtures("project")
def test_the_space_runs_our_wheel_and_keeps_its_runs_through_a_restart(hub, container, capfd):
    assert stepwell.sync("p", **DEPLOY) == "me/team"
    space = hub.repos[KEY]
    assert (space.visibility, hub.buckets) == ("private", {"me/team-bucket": "private"})
    assert list((container.folder / "site" / "stepwell" / "__pycache__").iterdir())  # it was run
    with stepwell.init("p", "live", space_id="me/team") as run:
        run.log({"loss": 0.5})
    container.stop()
    container.run(space)
    names = ["base", "tuned", "prepare", "live"]
    assert runs_on(space, space.secrets["STEPWELL_READ_TOKEN"]) == names
    with httpx2.Client(trust_env=False, follow_redirects=True) as browser:
        page = browser.get(space.host, params={"token": space.secrets["STEPWELL_READ_TOKEN"]})
    assert (page.status_code, "<script" in page.text) == (200, True)
    assert runs_on(space, "wrong") in (400, 401, 403)
    stepwell.sync("p", space_id="me/team")
    assert (len(space.commits), space.sdk) == (2, "docker")
    shown = "".join(capfd.readouterr()).encode() + b"".join(space.files.values())
    assert not any(secret.encode() in shown for secret in (TOKEN, *space.secrets.values()))
    assert TOKEN not in space.secrets.values()


@pytest.mark.usefixtures("project")
def test_a_teammate_keeps_the_tokens_and_the_bucket(hub, never_runs, monkeypatch, tmp_path):
    never_runs(bucket_id="me/store")
    space = hub.repos[KEY]
    space.files["wheels/stepwell-0.0.1-py3-none-any.whl"] = b"older"
    secrets = dict(space.secrets)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "teammate"))
    never_runs()
    assert (space.secrets, [each["source"] for each in space.volumes]) == (secrets, ["me/store"])
    assert sum(name.startswith("wheels/") for name in space.files) == 1
    never_runs(force=True)
    assert set(space.secrets.values()).isdisjoint(secrets.values())
    assert os.listdir(tmp_path / "teammate")


@pytest.mark.usefixtures("project")
def test_what_would_be_unsafe_or_unpaid_deploys_nothing(hub):
    def refused(words, **options):
        with pytest.raises(stepwell.StepwellError, match=re.escape(words)):
            stepwell.sync("p", **DEPLOY | options)

    hub.refusal = lambda method, path: 402 if path == "/api/repos/create" else None
    refused("needs a paid plan")
    assert not hub.buckets
    hub.repos[KEY], hub.buckets["me/team-bucket"] = Repo(sdk="docker"), "public"
    refused("bucket me/team-bucket is open to everyone")
    refused("is a docker Space", sdk="static")
    assert (len(hub.repos[KEY].commits), hub.repos[KEY].volumes) == (1, [])
