"""Nodes that are killed, and a store that fails, while a reader watches."""

import random
import time

import pytest

import stepwell
from stepwell_integrations.lake.store import Store
from tests import programs
from tests.lake import nodes
from tests.lake.nodes import globbed, logged, run_in
from tests.lake.relay import Relay
from tests.layouts import seaweed


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with seaweed.serve(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@pytest.fixture(autouse=True)
def no_metadata_service(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.mark.parametrize("kind", ["s3", "folder"])
def test_no_row_is_lost_or_seen_twice_through_kills_and_outages(port, kind):
    chance = random.Random(0)
    with Relay(port) as relay:
        url, direct = (
            seaweed.url(p, "soak") if kind == "s3" else "lake" for p in (relay.port, port)
        )
        store, counts = Store(direct), dict.fromkeys("ab", 0)
        for _ in range(6):
            relay.mode = "up"
            running = [programs.start(nodes.ENDLESS, url, name, 0.2, name) for name in counts]
            try:
                programs.eventually(
                    lambda: all(len(logged(store, n)) > counts[n] for n in counts), 90
                )
                for _ in range(15):
                    relay.mode = chance.choice(["up", "up", "up", "down", "deaf"])
                    time.sleep(chance.random() / 5)
                    for name, count in counts.items():
                        plain = logged(store, name, files=globbed)
                        assert len(plain) == len(set(plain))
                        steps = [step for step, _ in logged(store, name)]
                        assert len(set(steps)) == len(steps) >= count
                        counts[name] = len(steps)
            finally:
                for node in running:
                    node.kill()
                    node.communicate()
        relay.mode = "up"
        for name in counts:
            stepwell.sync("p", dir=name, lake=url)
            stored = [(step, row["x"]) for step, row in programs.stored_rows(f"{name}/p.db")]
            assert logged(store, name, files=globbed) == sorted(stored)
            assert len(globbed(store, "metrics", "p", name)) == 6
            assert [each.status for each in run_in(store, name).attempts] == ["crashed"] * 6


def test_a_vanished_node_loses_at_most_thirty_seconds(port):
    store = Store(url := seaweed.url(port, "paced"))
    script = """
import sys, time, stepwell
run = stepwell.init("p", lake=sys.argv[1])
print(flush=True)
while True:
    run.log({"x": time.time()})
    until = time.monotonic() + 0.05
    while time.monotonic() < until:  # it never lets go of the GIL
        pass
"""
    node = programs.start(script, url)
    try:
        node.stdout.readline()
        began = time.time()
        while time.time() < began + 70:
            now = time.time()
            assert now - max([began, *(value for _, value in logged(store))]) < 30
            time.sleep(1)
    finally:
        node.kill()
        node.communicate()


def test_a_silent_store_holds_up_neither_finish_nor_the_exit(port):
    script = """
import sys, time, stepwell
run = stepwell.init("p", lake=sys.argv[1])
time.sleep(5)
run.log({"x": 1})
began = time.time()
run.finish(timeout=3)
print(time.time() - began, time.time())
"""
    with Relay(port) as relay:
        relay.mode = "silent"
        done = programs.python(script, seaweed.url(relay.port, "silent"))
    waited, finished_at = map(float, done.stdout.split())
    assert waited < 5
    assert time.time() - finished_at < 30
    assert "has yet to send" in done.stderr
