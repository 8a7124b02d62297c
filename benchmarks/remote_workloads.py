"""Clients that log to one server on loopback, each from a data folder of its own."""

import importlib
import json
import multiprocessing
import os
import socket
import sqlite3
import statistics
import sys
import threading
import time
import urllib.request
from contextlib import closing

from workloads import FOLDER, PROJECT, sample_rows

TOKEN = "a-token-for-the-benchmark"
# What each dashboard asks for, to draw one metric of a run.
CHARTS = {
    "stepwell": lambda run: ("api/stepwell_read", {}),
    "trackio": lambda run: (
        "api/get_logs_batch",
        {"project": PROJECT, "runs": [{"run": run}], "scalar_only": True},
    ),
}


def _serve(tracker, address):
    if tracker == "stepwell":
        import stepwell

        os.environ.update(STEPWELL_WRITE_TOKEN=TOKEN, STEPWELL_READ_TOKEN=f"{TOKEN}-read")
        server = stepwell.show(port=0, require_tokens=True, block_thread=False)
        address.put((server.url, TOKEN))
        server.wait()
    else:
        import uvicorn
        from trackio.server import build_starlette_app_only

        app, token = build_starlette_app_only()
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address.put((f"http://127.0.0.1:{listener.getsockname()[1]}/", token))
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def _client(tracker, name, url, count, ready):
    os.environ["TRACKIO_DIR"] = str(FOLDER / name)
    module, rows = importlib.import_module(tracker), sample_rows(10)
    module.init(project=PROJECT, name=name, server_url=url)
    module.log(rows[0])
    ready.wait()
    ready.wait()
    for index in range(count):
        module.log(rows[index % 1000])
    module.finish()


def _stored():
    with closing(sqlite3.connect(FOLDER / f"{PROJECT}.db", timeout=60)) as db:
        return db.execute("SELECT count(*) FROM metrics").fetchone()[0]


def _wait_for(count):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if (FOLDER / f"{PROJECT}.db").exists() and _stored() >= count:
                return
        except sqlite3.OperationalError:  # it has no tables yet
            pass
        time.sleep(0.05)
    raise TimeoutError


def _draw(tracker, url, token):
    path, body = CHARTS[tracker]("run-0")
    headers = {"Content-Type": "application/json", "X-Trackio-Write-Token": token}
    start = time.perf_counter()
    with urllib.request.urlopen(
        urllib.request.Request(url + path, json.dumps(body).encode(), headers)
    ) as reply:
        assert b"train/m0" in reply.read()
    return time.perf_counter() - start


def send(tracker, clients, count, watched):
    """From the first row until every `finish()` has returned. The rate counts rows that arrived."""
    address, ready = multiprocessing.SimpleQueue(), multiprocessing.Barrier(clients + 1)
    server = multiprocessing.Process(target=_serve, args=(tracker, address), daemon=True)
    server.start()
    url, token = address.get()
    workers = [
        multiprocessing.Process(
            target=_client, args=(tracker, f"run-{n}", f"{url}?write_token={token}", count, ready)
        )
        for n in range(clients)
    ]
    for worker in workers:
        worker.start()
    ready.wait(timeout=300)
    _wait_for(clients)
    done, waits = threading.Event(), []

    def watch():
        while not done.is_set():
            waits.append(_draw(tracker, url, token))
            done.wait(1)

    viewer = threading.Thread(target=watch if watched else None)
    if watched:
        _draw(tracker, url, token)
    ready.wait()
    start = time.perf_counter()
    viewer.start()
    for worker in workers:
        worker.join()
    seconds, stored = time.perf_counter() - start, _stored() - clients
    done.set()
    viewer.join()
    server.kill()
    chart = {"median": statistics.median(waits), "worst": max(waits)} if waits else {}
    return {"rate": stored / seconds, "stored": stored, **chart}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
