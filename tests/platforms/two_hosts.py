"""A team server and a trainer in two network namespaces, joined by one cable. Needs root."""

import os
import subprocess

import pytest

import stepwell
from tests.programs import cli, python, start, wait

SERVER, PORT = "10.0.0.1", 7860
WRITE, READ = "write-token-of-the-team", "read-token-of-the-team"


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@pytest.fixture
def hosts():
    """The command prefixes of the two. Neither has a route to anywhere else."""
    names = server, client = [f"stepwell-{os.getpid()}-{role}" for role in ("server", "client")]
    try:
        for name in names:
            ip(f"netns add {name}")
        ip(f"link add cable netns {server} type veth peer name cable netns {client}")
        for number, name in enumerate(names, 1):
            ip(f"-n {name} address add 10.0.0.{number}/24 dev cable")
            ip(f"-n {name} link set cable up")
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_a_run_reaches_a_server_on_another_host_across_a_pulled_cable(hosts, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    tokens = {"STEPWELL_WRITE_TOKEN": WRITE, "STEPWELL_READ_TOKEN": READ}
    show = ["show", "--host", SERVER, "--port", PORT, "--dir", "served", "--no-browser"]
    main = "from stepwell.cli import main; main()"
    server = start(main, *show, prefix=hosts[0], env={**os.environ, **tokens})
    try:
        assert "Serving" in server.stderr.readline()
        url = f"http://{SERVER}:{PORT}/"
        trainer = """
            import subprocess, sys, time, stepwell
            with stepwell.init("p", "r", server_url=sys.argv[1]) as run:
                for state in ("up", "down", "up"):
                    subprocess.run(["ip", "link", "set", "cable", state], check=True)
                    for step in range(1000):
                        run.log({"loss": step})
                    time.sleep(1)
        """
        python(trainer, f"{url}?write_token={WRITE}", prefix=hosts[1])
        listing = ["list", "runs", "-p", "p", "--space"]
        assert "finished" in cli(*listing, f"{url}?token={READ}", prefix=hosts[1]).stdout
        stranger = {**os.environ, "XDG_CONFIG_HOME": os.path.abspath("stranger")}
        assert "token" in cli(*listing, url, prefix=hosts[1], env=stranger, status=1).stderr
    finally:
        server.terminate()
        wait(server, None)
    served = stepwell.Project("p", "served").series("r", "loss")
    assert served["value"].to_pylist() == [*range(1000)] * 3
