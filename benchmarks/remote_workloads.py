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
from contextlib import closing, contextmanager, suppress

import psutil
from projects import PROJECT, sample_rows
from workloads import FOLDER, settle

TOKEN = "a-token-for-the-benchmark"
os.environ["XDG_CONFIG_HOME"] = str(FOLDER / "config")  # where a client keeps its token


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


@contextmanager
def _server(tracker):
    address = multiprocessing.Queue()
    process = multiprocessing.Process(target=_serve, args=(tracker, address))
    process.start()
    try:
        yield address.get(timeout=30)
    finally:
        process.kill()


def _client(tracker, name, url, count, ready):
    os.environ["TRACKIO_DIR"] = str(FOLDER / name)
    module, rows = importlib.import_module(tracker), sample_rows(10)
    module.init(project=PROJECT, name=name, server_url=url)
    module.log(rows[0])
    settle()
    ready.wait()
    ready.wait()
    for index in range(count):
        module.log(rows[index % 1000])
    module.finish()


def _stored(query):
    with closing(sqlite3.connect(f"file:{FOLDER / PROJECT}.db?mode=ro", 60, uri=True)) as db:
        return [value for (value,) in db.execute(query)]


def _first_rows(clients):
    """The runs' ids, once each has reached the server."""
    for _ in range(2400):
        with suppress(sqlite3.OperationalError):  # it has no tables yet
            if len(runs := _stored("SELECT DISTINCT run_id FROM metrics")) == clients:
                return runs
        time.sleep(0.05)
    raise TimeoutError


def _draw(tracker, url, token, runs):
    """Asks for what the tracker's own page needs to draw every metric of every run."""
    if tracker == "stepwell":
        wanted = [[run, key, 0, None] for run in runs for key in sample_rows(10)[0]]
        path, body = "data/curves", {"wanted": wanted, "x": "step", "points": 3000, "system": False}
    else:
        path = "api/get_logs_batch"
        body = {"runs": [{"run_id": run} for run in runs], "scalar_only": True}
    headers = {"Content-Type": "application/json", "X-Trackio-Write-Token": token}
    content = json.dumps({"project": PROJECT, **body}).encode()
    start = time.perf_counter()
    with urllib.request.urlopen(urllib.request.Request(url + path, content, headers)) as reply:
        assert len(reply.read()) > 80 * len(runs)  # ten numbers for each run, at the least
    return time.perf_counter() - start


def _cpu_seconds():
    """Of the server and the clients, whether or not they have ended."""
    live = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return live + os.times().children_user + os.times().children_system


def _when_done(workers):
    for worker in workers:
        worker.join()
    return time.perf_counter()


def send(tracker, clients, count, watched):
    """From the first row until every `finish()` has returned. The rate counts rows that arrived."""
    with _server(tracker) as (url, token):
        ready, address = multiprocessing.Barrier(clients + 1), f"{url}?write_token={token}"
        workers = [
            multiprocessing.Process(target=_client, args=(tracker, f"r{n}", address, count, ready))
            for n in range(clients)
        ]
        for worker in workers:
            worker.start()
        ready.wait(timeout=300)
        runs, waits = _first_rows(clients), []
        if watched:
            _draw(tracker, url, token, runs)
        end = []
        ended = threading.Thread(target=lambda: end.append(_when_done(workers)))
        cpu = -_cpu_seconds()
        ready.wait()
        start = time.perf_counter()
        ended.start()
        while ended.is_alive():
            if watched:
                waits.append(_draw(tracker, url, token, runs))
            ended.join(1)
        seconds, cpu = end[0] - start, cpu + _cpu_seconds()
        stored = _stored("SELECT count(*) FROM metrics")[0] - clients
    return {"rate": stored / seconds, "stored": stored, "cpu": cpu / stored, "waits": waits}


def log_latency(with_server, count=30_000):
    """Stepwell's median `log()`, at a pace that the sender keeps up with."""
    with _server("stepwell") as (url, token):
        import stepwell

        address = f"{url}?write_token={token}" if with_server else ""
        rows, clock, times = sample_rows(10), time.perf_counter, []
        with stepwell.init(PROJECT, dir=FOLDER / "client", server_url=address) as run:
            for index in range(count):
                row = rows[index % 1000]
                start = clock()
                run.log(row)
                times.append(clock() - start)
                if index % 100 == 0:
                    time.sleep(0.005)
    return statistics.median(times) * 1e6


def start_up(with_server):
    """Stepwell's, in a process that has yet to import it."""
    with _server("stepwell") as (url, token):
        address = f"{url}?write_token={token}" if with_server else ""
        start = time.perf_counter()
        import stepwell

        with stepwell.init(PROJECT, dir=FOLDER / "client", server_url=address) as run:
            run.log({"loss": 1.0})
            return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
