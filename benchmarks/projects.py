"""Large projects to read. Stepwell makes the file and SQL the rows, sooner than `log()` would."""

import json
import math
import random
import sqlite3
from contextlib import closing

PROJECT = "bench"

# As Stepwell stores them: the payloads repeat, and everything else differs from row to row.
_ROWS = """WITH RECURSIVE each(step) AS (
        SELECT :start UNION ALL SELECT step + 1 FROM each WHERE step + 1 < :start + :count
    )
    INSERT INTO metrics (run_id, run_name, step, timestamp, metrics, log_id)
    SELECT :id, :name, step,
        strftime('%Y-%m-%dT%H:%M:%f000+00:00', 1.7e9 + :began + step / 100.0, 'unixepoch'),
        (SELECT payload FROM samples WHERE rowid = 1 + (step + :offset) % :samples),
        printf('%016x-%012d', :offset + :attempt, step)
    FROM each"""
_CONFIG = """REPLACE INTO configs (run_id, run_name, config, created_at)
    VALUES (:id, :name, :config,
        strftime('%Y-%m-%dT%H:%M:%f000+00:00', 1.7e9 + :offset, 'unixepoch'))"""
_ATTEMPT = """REPLACE INTO stepwell_attempts (attempt_id, run_id, status, started_at, heartbeat_at)
    SELECT printf('%016x', :offset + :attempt), :id, 'finished', at, at FROM (
        SELECT strftime('%Y-%m-%dT%H:%M:%f000+00:00', 1.7e9 + :began, 'unixepoch') AS at
    )"""
_WRITER = """REPLACE INTO stepwell_writers (writer_id, attempt_id, segment, line, byte)
    SELECT id, id, 0, 0, 0 FROM (SELECT printf('%016x', :offset + :attempt) AS id)"""
_RESUMED = 1 << 40  # added to the id of a run's second attempt


def sample_rows(width, irregular=False):
    """A thousand rows to cycle through.

    Irregular ones also have an integer, and now and then a NaN, or an evaluation in their place.
    """
    generator = random.Random(0)
    rows = [{f"train/m{key}": generator.random() for key in range(width)} for _ in range(1000)]
    if irregular:
        rows = [{**row, "tokens": 4096 * index} for index, row in enumerate(rows)]
        for row in rows[7::200]:
            row["train/m0"] = math.nan
        for index in range(99, 1000, 100):
            rows[index] = {"val/loss": generator.random(), "val/accuracy": generator.random()}
    return rows


def sparse_rows(width, keys):
    """Each row has `width` of the keys."""
    generator = random.Random(0)
    chosen = (generator.sample(range(keys), width) for _ in range(4 * keys))
    return [{f"train/m{key}": generator.random() for key in row} for row in chosen]


def wide_rows(width, irregular=False):
    """Per-layer metrics. Irregular rows have integers and a NaN, and evaluations between them."""
    generator = random.Random(0)
    keys = [f"gradient_norm/model.layers.{n // 20}.block.{n % 20}.weight" for n in range(width - 1)]
    rows = [{key: generator.random() for key in ("train/m0", *keys)} for _ in range(10)]
    if irregular:
        for row in rows:
            row.update({key: generator.randrange(10**9) for key in keys[::50]})
        rows[5][keys[1]] = math.nan
        rows.append({"val/loss": generator.random(), "val/accuracy": generator.random()})
    return rows


def add_rows(folder, rows, count, runs=1, resume_at=None):
    """Gives each of `run-0`, `run-1`... `count` more rows, cycling through `rows`.

    With `resume_at`, a second attempt logs them, from that step.
    """
    path = folder / f"{PROJECT}.db"
    if not path.exists():
        _create(folder)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TEMP TABLE samples (payload)")
        payloads = (json.dumps(row, separators=(",", ":")).replace("NaN", '"NaN"') for row in rows)
        db.executemany("INSERT INTO samples VALUES (?)", zip(payloads))
        for index in range(runs):
            run = {"id": f"{index:032x}", "name": f"run-{index}", "offset": index}
            run |= {"attempt": _RESUMED * bool(resume_at), "began": index + 1e6 * bool(resume_at)}
            query = "SELECT ifnull(max(step) + 1, 0) FROM metrics WHERE run_name = :name"
            (start,) = db.execute(query, run).fetchone()
            if not start:
                config = {"lr": 10 ** -(index % 5), "depth": index % 7, "seed": index, "batch": 32}
                db.execute(_CONFIG, {**run, "config": json.dumps(config)})
            if resume_at or not start:
                db.execute(_ATTEMPT, run)
                db.execute(_WRITER, run)
            start = resume_at or start
            db.execute(_ROWS, {**run, "start": start, "count": count, "samples": len(rows)})


def _create(folder):
    import stepwell

    with stepwell.init(PROJECT, "first", dir=folder):
        pass
    stepwell.Project(PROJECT, folder).delete_run("first")
