"""What the benchmarks time. Each runs in a process of its own, the same for either tracker."""

import importlib
import json
import multiprocessing
import os
import resource
import sqlite3
import statistics
import sys
import time
from pathlib import Path

from projects import PROJECT, sample_rows

FOLDER = Path(os.environ["TRACKIO_DIR"])


def peak_megabytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # There, ru_maxrss starts at the parent's.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def wait_until_stored(count, timeout=600):
    deadline = time.monotonic() + timeout
    db = sqlite3.connect(FOLDER / f"{PROJECT}.db", timeout=60)
    while (stored := db.execute("SELECT max(id) FROM metrics").fetchone()[0]) != count:
        assert time.monotonic() < deadline, f"{stored} of {count} rows were stored"
        time.sleep(0.01)
    db.close()


def settle():
    """Wait out what a tracker does in the background as a run starts. That is timed apart."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.3)
        if time.process_time() - before < 0.005:
            return


def write(tracker, count, width, irregular=False):
    module, rows = importlib.import_module(tracker), sample_rows(width, irregular)
    run = module.init(project=PROJECT)
    settle()
    start = time.perf_counter()
    for index in range(count):
        module.log(rows[index % 1000], step=index if irregular else None)
    if count > 1_000_000:  # a backlog that finish() would not wait for
        run.flush(None)
    module.finish()
    wait_until_stored(count)
    return {"rate": count / (time.perf_counter() - start), "memory": peak_megabytes()}


def sqlite_alone(count):
    """Rows a second that SQLite copies into our schema from memory, in synced commits like ours."""
    write("stepwell", 36_000, 10)
    db = sqlite3.connect(FOLDER / f"{PROJECT}.db", isolation_level=None)
    db.executescript("""PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;
        CREATE TEMP TABLE sample AS SELECT * FROM metrics""")
    copy = """INSERT INTO metrics (run_id, run_name, timestamp, step, metrics, log_id)
        SELECT run_id, run_name, :turn || timestamp, step + 36000 * :turn, metrics, :turn || log_id
        FROM sample"""
    start = time.perf_counter()
    added = sum(db.execute(copy, {"turn": 3 + n}).rowcount for n in range(count // 43_000 + 1))
    db.close()
    return added / (time.perf_counter() - start)


def log_latency(tracker, count, width):
    module, rows = importlib.import_module(tracker), sample_rows(width)
    module.init(project=PROJECT)
    clock, times = time.perf_counter, []
    for index in range(count):
        row = rows[index % 1000]
        start = clock()
        module.log(row)
        times.append(clock() - start)
    module.finish()
    return statistics.median(times) * 1e6


def _one_of_many(tracker, count, ready):
    module, rows = importlib.import_module(tracker), sample_rows(10)
    module.init(project=PROJECT)
    settle()
    ready.wait()
    for index in range(count):
        module.log(rows[index % 1000])
    module.finish()


def write_together(tracker, writers, count):
    """The rate counts the rows that arrive, since a peer may drop some under contention."""
    ready = multiprocessing.Barrier(writers + 1)
    arguments = (tracker, count, ready)
    workers = [multiprocessing.Process(target=_one_of_many, args=arguments) for _ in range(writers)]
    for worker in workers:
        worker.start()
    ready.wait(timeout=300)
    start = time.perf_counter()
    for worker in workers:
        worker.join()
    seconds = time.perf_counter() - start
    (stored,) = sqlite3.connect(FOLDER / f"{PROJECT}.db").execute("SELECT count(*) FROM metrics")
    return {"rate": stored[0] / seconds, "stored": stored[0]}


def export(tracker):
    """Times the call alone: both trackers, and pyarrow, are imported beforehand."""
    import pyarrow.parquet

    module = importlib.import_module(tracker)
    start = time.perf_counter()
    if tracker == "stepwell":
        module.Project(PROJECT).export(FOLDER)
    else:
        storage = module.sqlite_storage.SQLiteStorage
        storage._export_project_to_parquet(storage.get_project_db_path(PROJECT))
    seconds = time.perf_counter() - start
    rows = pyarrow.parquet.read_metadata(FOLDER / f"{PROJECT}.parquet").num_rows
    for file in FOLDER.glob("*.parquet"):
        file.unlink()
    return {"seconds": seconds, "memory": peak_megabytes(), "rows": rows}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
