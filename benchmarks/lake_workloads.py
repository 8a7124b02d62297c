"""Builds a large lake with the product's encoder, but without a database, and queries it.

python benchmarks/lake_workloads.py build '["/tmp/lake", 10000]'
"""

import json
import math
import resource
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
from lake_summaries import summaries_of

from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes.columns import Tag, Values, from_numpy, from_texts
from stepwell_integrations.lake import catalog, encoding, layout, states
from stepwell_integrations.lake.pieces import Piece
from stepwell_integrations.lake.querying import query
from stepwell_integrations.lake.store import Store

PROJECTS, STEPS = 10, 1000
KEYS = [
    *("train/loss", "train/accuracy", "train/grad_norm", "train/lr", "train/tokens_per_second"),
    *("val/loss", "val/accuracy", "val/f1", "weights/norm", "weights/update_ratio"),
]
RESUMED_EVERY = 20  # such a run crashes after step 599, and goes on from step 500
BEGINNING = 1_767_225_600 * 10**6

LEADERBOARD = """
    SELECT project, run_name, value FROM last_values WHERE key = 'val/loss'
    ORDER BY value LIMIT 10"""
QUERIES = {
    "leaderboard": LEADERBOARD,
    "every value": "SELECT key, count(*) AS n, avg(value) AS mean FROM metrics GROUP BY key",
}


class UnsyncedStore(Store):
    """Spares 30,000 waits for the disk."""

    def put(self, name, content):
        (file := Path(self.path(name))).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def project_of(number):
    return f"project-{number % PROJECTS}"


def values_of(number):
    """Noisy decays as a GPU gives them, in single precision: a row for each key."""
    chance = np.random.default_rng(number)
    floors = chance.uniform(0.1, 1, (len(KEYS), 1))
    curves = floors + np.exp(-np.arange(STEPS) / chance.uniform(100, 400))
    return (curves * chance.normal(1, 0.02, curves.shape)).astype(np.float32).astype(np.float64)


def stamp(micros):
    return datetime.fromtimestamp(micros / 1e6, UTC).isoformat(timespec="microseconds")


def numbers_file(run_name, writer, first, steps, micros, numbers):
    """Make a file of metrics from rows that all have these keys. Its name has no folder."""
    count, size = len(steps), len(steps) * len(numbers)
    ids = from_texts([f"{writer}-{number:012d}" for number in range(first, first + count)])
    rows = pa.table({"id": ids, "step": from_numpy(steps), "time": from_numpy(micros)})
    values = Values(
        list(zip(numbers)),
        np.arange(len(numbers), dtype=np.int32).repeat(count),
        np.tile(np.arange(count, dtype=np.int32), len(numbers)),
        np.concatenate(list(numbers.values())),
        np.full(size, Tag.FLOAT, np.uint8),
        pa.nulls(size, pa.string()),
    )
    file, content = encoding.encode("metrics", "", "", run_name, Piece(rows, values))
    return layout.file_name(file), content


def write_run(store, number):
    """Return how many values it has."""
    project, run_id, name = project_of(number), f"id{number:06x}", f"run-{number}"
    chance, values = np.random.default_rng([number, 1]), values_of(number)
    now = BEGINNING + number * 60 * 10**6
    created_at, config = stamp(now), {"lr": 10 ** chance.uniform(-5, -2), "seed": number}
    change = {"section": "config", "set": config, "clock": now}
    records = [Records.one("change", change, time=created_at)]
    parts = (
        [np.arange(STEPS)] if number % RESUMED_EVERY else [np.arange(600), np.arange(500, STEPS)]
    )
    earlier = []
    for steps in parts:
        writer = chance.bytes(8).hex()
        times = now + chance.normal(10**6, 20_000, len(steps)).astype(np.int64).cumsum()
        numbers = dict(zip(KEYS, values[:, steps], strict=True))
        file, content = numbers_file(name, writer, 0, steps, times, numbers)
        store.put(f"{layout.folder_of('metrics', project, run_id)}/{file}", content)
        ended, is_last = stamp(times[-1] + 1), steps is parts[-1]
        attempt = {
            **{"id": writer, "status": "finished" if is_last else "crashed"},
            **{"started_at": stamp(now), "heartbeat_at": ended, "finished_at": ended},
            **{"resumed_from": earlier, "beside": [], "writers": {writer: [0, 0, 0]}},
        }
        records.append(Records.one("attempt", attempt, time=ended))
        earlier, now = [writer], int(times[-1]) + 60 * 10**6
    rows, last = sum(map(len, parts)), (int(times[-1]), writer, len(steps) - 1)
    summaries = summaries_of(run_id, records, KEYS, np.arange(STEPS), values, rows, *last)
    state = states.State(run_id, name, created_at, records, summaries=summaries)
    states.StateWriter(store, project, run_id).seal(state, {})
    return rows * len(KEYS)


def build(place, runs):
    store = UnsyncedStore(place)
    count = sum(write_run(store, number) for number in range(runs))
    for project in catalog.projects(store):
        catalog.refresh_index(store, project)
    return {"values": count, **sizes(place)}


def sizes(place):
    files = {file: file.stat().st_size for file in Path(place).rglob("*") if file.is_file()}
    metrics = sum(size for file, size in files.items() if file.is_relative_to(f"{place}/metrics"))
    return {"bytes": sum(files.values()), "metrics_bytes": metrics}


def bytes_read():
    counters = Path("/proc/self/io")
    return int(counters.read_text().split()[1]) if counters.exists() else math.nan


def ask(place, runs, name, engine, master):
    """Time a query, with the engine's start, and check its answer."""
    read, start, cpu = bytes_read(), time.perf_counter(), time.process_time()
    rows = query(place, QUERIES[name], engine, master).to_pylist()
    cost = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    cost |= {"read": bytes_read() - read}
    if name == "leaderboard":
        last = ((values_of(n)[KEYS.index("val/loss"), -1], n) for n in range(runs))
        best = [(project_of(n), f"run-{n}", value) for value, n in sorted(last)[:10]]
        assert [tuple(row.values()) for row in rows] == best
    else:
        each = runs * STEPS + len(range(0, runs, RESUMED_EVERY)) * 100
        assert {row["key"]: row["n"] for row in rows} == dict.fromkeys(KEYS, each)
    return cost | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
