"""Workloads for test_import.py. Each runs in a new process and prints what it measured."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import time

KEYS = [f"train/metric_{number}" for number in range(10)]


def write_csv(file, count):
    with open(file, "w") as output:
        output.write(",".join(["step", *KEYS]) + "\n")
        for step in range(count):
            output.write(",".join([str(step), *(str(random.random()) for _ in KEYS)]) + "\n")


def write_events(folder, count):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    os.mkdir(folder)
    with open(f"{folder}/events.out.tfevents.1.host", "wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=1.7e9, file_version="brain.Event:2").SerializeToString())
        for number in range(count):
            step, key = divmod(number, len(KEYS))
            event = Event(wall_time=1.7e9 + step, step=step)
            event.summary.value.add(tag=KEYS[key], simple_value=random.random())
            writer.write(event.SerializeToString())


def write_wandb(folder, count):
    import wandb

    with wandb.init(project="p", dir=folder) as run:
        for _ in range(count):
            run.log({key: random.random() for key in KEYS})


def read_with_wandb(folder, command):
    """Its reader prints every record, or else only a summary. Starting it is not counted."""

    def timed(*arguments):
        start = time.perf_counter()
        whole = [sys.executable, "-m", "wandb", *arguments]
        printed = subprocess.run(whole, capture_output=True, check=True).stdout
        return time.perf_counter() - start, printed

    seconds, printed = timed("leet", *command.split(), folder)
    if command == "summary":
        rows = json.loads(printed)["history_keys"][KEYS[0]]["count"]
    else:
        rows = printed.count(b'"type":"history"')
    return {"seconds": seconds - timed("--version")[0], "rows": rows}


def import_with(tracker, source):
    module = __import__(tracker)
    start = time.perf_counter()
    (module.import_runs if tracker == "stepwell" else module.import_csv)(source, "p")
    seconds = time.perf_counter() - start
    db = sqlite3.connect(f"{os.environ['TRACKIO_DIR']}/p.db")
    return {"seconds": seconds, "rows": db.execute("SELECT count(*) FROM metrics").fetchone()[0]}


def load_with_tensorboard(folder):
    """Only into memory, while Stepwell also stores what it reads."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    start = time.perf_counter()
    loaded = EventAccumulator(folder, {"scalars": 0}).Reload()
    return {"seconds": time.perf_counter() - start, "rows": len(loaded.Scalars(KEYS[-1]))}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
