"""Writers that log to one lake, each from a data folder of its own, as on nodes of their own."""

import json
import multiprocessing
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from projects import PROJECT, sample_rows
from remote_workloads import _server, _stored
from workloads import FOLDER

sys.path.append(str(Path(__file__).parents[1]))
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
KEYS = 10


@contextmanager
def _place(kind):
    """Gives the options of `init`, and a function that counts the rows that have arrived."""
    if kind == "server":
        with _server("stepwell") as (url, token):
            address = f"{url}?write_token={token}"
            yield {"server_url": address}, lambda: _stored("SELECT count(*) FROM metrics")[0]
    elif kind == "folder":
        yield {"lake": str(FOLDER / "lake")}, lambda: _rows_in(str(FOLDER / "lake"))
    else:
        from tests.layouts import seaweed

        with seaweed.serve(FOLDER) as port:
            yield {"lake": (url := seaweed.url(port, "lake"))}, lambda: _rows_in(url)


def _rows_in(lake):
    from stepwell_integrations.lake import layout, store

    return sum(file.rows for file in layout.data_files(store.Store(lake), "metrics"))


def _writer(name, options, count, ready):
    import stepwell

    rows = sample_rows(KEYS)
    run = stepwell.init(PROJECT, name, dir=FOLDER / name, save_code=False, **options)
    run.log(rows[0])
    ready.wait()
    ready.wait()
    for index in range(count):
        run.log(rows[index % 1000])
    run.finish(timeout=600)


def _cpu_seconds():
    live = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return live + os.times().children_user + os.times().children_system


def _when_idle():
    """Wait until the writers have loaded what they send with."""
    time.sleep(2)
    spent = -1
    while -spent + (spent := _cpu_seconds()) > 0.5:
        time.sleep(1)


def send(kind, writers, count):
    """From the first row until every `finish()` has returned. The CPU is the store's too."""
    processes = multiprocessing.get_context("spawn")  # this one may have an S3 client
    with _place(kind) as (options, arrived):
        ready = processes.Barrier(writers + 1)
        workers = [
            processes.Process(target=_writer, args=(f"r{n}", options, count, ready))
            for n in range(writers)
        ]
        for worker in workers:
            worker.start()
        ready.wait(timeout=300)
        _when_idle()
        others = set(psutil.Process().children()) - {psutil.Process(each.pid) for each in workers}
        central = -sum(sum(each.cpu_times()[:2]) for each in others)
        cpu, start = -_cpu_seconds(), time.perf_counter()
        ready.wait()
        for worker in workers:
            worker.join()
        seconds, cpu = time.perf_counter() - start, cpu + _cpu_seconds()
        central += sum(sum(each.cpu_times()[:2]) for each in others)
        values = (arrived() - writers) * KEYS
    return {
        "rate": values / seconds,
        "values": values,
        "cpu": cpu / values,
        "central": central / values,
    }


def requests(sends):
    """Count a run's HTTP requests, with time sped up. It logs, prints and has system metrics."""
    import stepwell
    from stepwell_integrations.lake import background, sending, store
    from tests.lake.relay import Relay
    from tests.layouts import seaweed

    background._FIRST_LOOK, sending.HEARTBEAT = 3600, 3600
    rows = sample_rows(KEYS)
    with seaweed.serve(FOLDER) as port, Relay(port) as relay:
        url = seaweed.url(relay.port, "lake")
        run = stepwell.init(PROJECT, dir=FOLDER / "node", lake=url, auto_log_cpu=False)
        run.flush()
        [outbox] = stepwell.Outbox.waiting(stepwell.Project(PROJECT, FOLDER / "node"))
        (sender := sending.Sender(outbox, store.Store(url))).announce()
        for send in range(sends):  # 20 seconds of a run that logs a row a second
            for step in range(20):
                run.log(rows[(20 * send + step) % 1000])
            run.log_system({"cpu": 0.5})
            run.record("output", {"text": "epoch done"})
            run.flush()
            sending.HEARTBEAT = 0 if send % 2 else 3600
            sender._renew(outbox.contents().state())
            sending.HEARTBEAT = 3600
            sender.send_rows()
        live, sent = dict(relay.requests), relay.bytes_sent
        run.finish()
        return {"live": live, "bytes": sent, "end": relay.requests.total() - sum(live.values())}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
