"""Logs rows of many shapes with any of six trackers, each offline and at its defaults."""

import importlib
import json
import os
import random
import sys
import time
from contextlib import contextmanager
from functools import partial

from workloads import settle

FOLDER = os.environ["TRACKIO_DIR"]
SECONDS = 2.0  # a tracker that has not logged every row by then is judged on those it has


def flat(row, prefix=""):
    for key, value in row.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}/")
        else:
            yield prefix + key, value


@contextmanager
def like_wandb(module):
    run = module.init(project="bench")
    yield lambda row, step: run.log(row, step=step)
    run.finish()


@contextmanager
def tensorboard(module):
    def log(row, step):
        for key, value in flat(row):
            (writer.add_text if type(value) is str else writer.add_scalar)(key, value, step)

    with module.SummaryWriter(f"{FOLDER}/{time.time_ns()}") as writer:
        yield log


@contextmanager
def mlflow(module):
    module.set_tracking_uri(f"sqlite:///{FOLDER}/mlflow.sqlite")
    with module.start_run():
        yield lambda row, step: module.log_metrics(dict(flat(row)), step)


@contextmanager
def aim(module):
    def log(row, step):
        run.track({k: module.Text(v) if type(v) is str else v for k, v in flat(row)}, step=step)

    run = module.Run(repo=FOLDER)
    yield log
    run.close()


def opener(tracker):
    module, start = {
        "tensorboard": ("torch.utils.tensorboard", tensorboard),
        "mlflow": ("mlflow", mlflow),
        "aim": ("aim", aim),
    }.get(tracker, (tracker, like_wandb))
    return partial(start, importlib.import_module(module))


def rows_of(shape):
    """Some rows to cycle through, and how many calls share a step."""
    draw = random.Random(1).random

    def floats(width, convert=float):
        return {f"train/m{key}": convert(draw()) for key in range(width)}

    if shape == "a key per call":
        return [dict([item]) for _ in range(10) for item in floats(20).items()], 20
    make = {
        "1 key": lambda: floats(1),
        "10 floats": lambda: floats(10),
        "5,000 keys": lambda: floats(5000),
        "numpy float32": lambda: floats(10, importlib.import_module("numpy").float32),
        "torch tensors": lambda: floats(10, importlib.import_module("torch").tensor),
        "nested dicts": lambda: {part: {"a": floats(3), "b": draw()} for part in "xyz"},
        "strings": lambda: {f"text{key}": f"sample {draw()} " * 8 for key in range(4)},
    }[shape]
    return [make() for _ in range(20)], 1


def rows_per_second(tracker, shape, count):
    """From the first row until the run is closed. Starting the run is not counted."""
    rows, calls_per_step = rows_of(shape)
    with opener(tracker)() as log:
        start = time.perf_counter()
        for index in range(count):
            log(rows[index % len(rows)], index // calls_per_step)
            if time.perf_counter() > start + SECONDS:
                break
    return (index + 1) / (time.perf_counter() - start)


def runs_per_second(tracker, count):
    """Runs of 10 rows in one process. The first, which sets the store up, is not counted."""
    rows, start_run = rows_of("10 floats")[0][:10], opener(tracker)
    for index in range(count + 1):
        with start_run() as log:
            for step, row in enumerate(rows):
                log(row, step)
        if index == 0:
            start = time.perf_counter()
        elif time.perf_counter() > start + 10 * SECONDS:
            break
    return index / (time.perf_counter() - start)


def busy_loop_delay(tracker, steps):
    """Microseconds that a step of about 1 ms of pure Python loses to logging 10 floats.

    It is the loop's whole time less the processor time of its own work, so it includes waiting for
    the GIL, and does not depend on how fast the processor happens to run.
    """
    rows, working = rows_of("10 floats")[0], 0.0
    with opener(tracker)() as log:
        settle()
        start = time.perf_counter()
        for step in range(steps):
            working -= time.thread_time()
            sum(number * number for number in range(25_000))
            working += time.thread_time()
            log(rows[step % len(rows)], step)
            if time.perf_counter() > start + 2 * SECONDS:
                break
        return (time.perf_counter() - start - working) / (step + 1) * 1e6


if __name__ == "__main__":
    print("\n" + json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
