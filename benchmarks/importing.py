"""Workloads for test_import.py. Each runs in a new process and prints what it measured."""

import csv
import json
import math
import os
import random
import sqlite3
import subprocess
import sys
import time

KEYS = [f"train/metric_{number}" for number in range(10)]


def row_of(shape, step):
    """An untidy row has gaps, integers, NaNs and text, and now and then is an evaluation."""
    if shape == "wide":
        return {f"layer_{number}/norm": random.random() for number in range(2000)}
    row = {key: random.random() for key in KEYS}
    if shape == "untidy":
        row = {key: value for key, value in row.items() if value < 0.7 or key == KEYS[0]}
        row |= {"epoch": step // 1000, "tokens": step * 4096, "lr": 1e-4 / (1 + step)}
        if step % 50 == 7:
            row |= {"val/loss": math.nan, "sample": f'He said, "{random.random()}"\nand left.'}
    return row


def write_csv(file, shape, count):
    columns = {key: None for step in range(60) for key in row_of(shape, step)}
    with open(file, "w", newline="") as output:
        writer = csv.DictWriter(output, ["step", *columns])
        writer.writeheader()
        writer.writerows({"step": step, **row_of(shape, step)} for step in range(count))


def write_events(folder, shape, count, runs):
    """Untidy ones hold tensors, as TensorFlow 2 writes them, and histograms."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.scalar.summary_v2 import scalar_pb
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    def summaries(step):
        for key, value in row_of(shape, step).items():
            if shape != "untidy":
                yield {"value": [{"tag": key, "simple_value": value}]}
            else:
                yield (text_pb if type(value) is str else scalar_pb)(key, value)
        if shape == "untidy" and step % 20 == 0:
            buckets = {"bucket_limit": range(1, 31), "bucket": range(30), "num": 435, "max": 30}
            yield {"value": [{"tag": "weights", "histo": buckets}]}

    for run in range(runs):
        os.makedirs(f"{folder}/{run}")
        with open(f"{folder}/{run}/events.out.tfevents.{run}.host", "wb") as file:
            write = RecordWriter(file).write
            write(Event(wall_time=1.7e9 + run, file_version="brain.Event:2").SerializeToString())
            for step in range(count // runs):
                for summary in summaries(step):
                    event = Event(wall_time=1.7e9 + run + step, step=step, summary=summary)
                    write(event.SerializeToString())


def write_wandb(folder, shape, count):
    import wandb

    with wandb.init(project="p", dir=folder) as run:
        for step in range(count):
            row = row_of(shape, step)
            if shape == "untidy" and step % 20 == 0:
                row |= {"weights": wandb.Histogram(range(99)), "eval": {"a": {"b": step}}}
            run.log(row)


def read_with_wandb(folder, command):
    """Its reader prints every record, or else only a summary. Starting it is not counted."""

    def timed(*arguments):
        start = time.perf_counter()
        whole = [sys.executable, "-m", "wandb", *arguments]
        printed = subprocess.run(whole, capture_output=True, check=True).stdout
        return time.perf_counter() - start, printed

    seconds, printed = timed("leet", *command.split(), folder)
    if command == "summary":
        rows = json.loads(printed)["history_keys"]
        rows = max(key["count"] for key in rows.values())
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

    start, rows = time.perf_counter(), 0
    for run in os.listdir(folder):
        loaded = EventAccumulator(f"{folder}/{run}", {"scalars": 0, "tensors": 0}).Reload()
        tags = loaded.Tags()
        found = [*map(loaded.Scalars, tags["scalars"]), *map(loaded.Tensors, tags["tensors"])]
        rows += max(map(len, found))
    return {"seconds": time.perf_counter() - start, "rows": rows}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
