"""Whatever happens to a project or to its cache, readers see what the stored JSON says."""

import json
import math
import random
import shutil
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

import stepwell
from stepwell.reading import reader, row_set
from stepwell.reading.cache import manifest, segments
from stepwell.reading.columns import decoder, python_reader, scan
from tests.programs import python, sql, start, stored_rows, wait
from tests.reading import plain
from tests.strategies import same
from tests.test_export import rebuilt

ODD_VALUES = [
    *(math.nan, math.inf, -math.inf, None, True, 7, 2**53 + 1, 10**30, 7e-97),
    *("text", "2020-01-02", "a,b", [1, 2], [0.5, math.nan], {}, {"b": 1.5}, {"b": None, "c": 2}),
]
NAMES = ["one", "two", "with, comma"]


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    """A few rows then span many segments, as millions would."""
    monkeypatch.setattr(scan, "_MAX_CHUNK_ROWS", 9)
    monkeypatch.setattr(segments, "_MAX_ROWS", 14)
    monkeypatch.setattr(segments, "_MERGED_BYTES", 400)
    monkeypatch.setattr(row_set, "_BATCH_VALUES", 40)
    monkeypatch.setattr(reader, "_BATCH_ROWS", 20)


class History:
    """Changes a project at random, in each way that users and other programs do."""

    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        self.oddness = self.random.choice([0, 0.03, 0.3])
        self.database, self.cache = folder / "p.db", folder / "cache"
        self.backup = folder / "backup"
        self.live = {}
        self.log()
        self.project = stepwell.Project("p")

    def change(self):
        weights = {
            self.log: 12,
            self.finish: 3,
            self.log_as_trackio: 2,
            self.take_in: 2,
            self.delete_run: 1,
            self.rename_run: 1,
            self.collect_garbage: 0.5,
            self.start_again: 0.3,
            self.edit_by_hand: 2,
            self.back_up_or_restore: 2,
            self.harm_cache: 2,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def rows(self):
        keys = ["loss", "a", "a/b", "step", "é"]
        return [
            {key: self.value(key) for key in self.random.sample(keys, self.random.randint(1, 5))}
            for _ in range(self.random.randint(1, 15))
        ]

    def value(self, key):
        if self.random.random() < self.oddness:
            return self.random.choice(ODD_VALUES)
        return self.random.randrange(9) if key == "step" else self.random.random()

    def log(self):
        if (name := self.random.choice(NAMES)) not in self.live:
            cut = self.random.choice([None, None, 0, 5, 20])
            self.live[name] = stepwell.init(
                "p", name, resume="allow", from_step=cut, auto_log_cpu=False, auto_log_gpu=False
            )
        for row in self.rows():
            jump = self.random.random() < 0.05
            self.live[name].log(row, self.random.randrange(30) if jump else None)
        self.live[name].flush()

    def finish(self):
        while self.live:
            self.live.popitem()[1].finish()

    def some_run(self):
        return self.random.choice(self.project.runs() or [None])

    def log_as_trackio(self):
        """JSON as bytes, one time for a batch, and no writer. Also to a run of ours."""
        run = self.random.choice([None, self.some_run()])
        own = (run.id, run.name) if run else ("foreign", "foreign")
        now = datetime.now(UTC).isoformat()
        for step, row in enumerate(self.rows()):
            insert = "INSERT INTO metrics (run_id, run_name, timestamp, step, metrics)"
            sql(self.database, f"{insert} VALUES (?, ?, ?, ?, ?)", *own, now, step, spelled(row))

    def take_in(self):
        rows, now = self.rows(), datetime.now(UTC).isoformat()
        with stepwell.Intake("p") as intake, intake.run("imported", "imported") as run:
            run.add_rows(range(len(rows)), [now] * len(rows), [spelled(r).decode() for r in rows])

    def delete_run(self):
        self.finish()
        if run := self.some_run():
            self.project.delete_run(run)

    def rename_run(self):
        if run := self.some_run():
            self.project.rename_run(run, f"renamed {self.random.random()}")
            self.project.tag_run(run, add=["renamed"])

    def collect_garbage(self):
        self.finish()
        self.project.gc(older_than=0)

    def start_again(self):
        self.finish()
        self.project.delete()
        self.log()

    def edit_by_hand(self):
        edit = self.random.choice(
            [
                "DELETE FROM metrics WHERE id % 7 = 3",
                "DELETE FROM metrics WHERE id > (SELECT max(id) - 3 FROM metrics)",
                """UPDATE metrics SET metrics = '{"loss":0.25}' WHERE id % 11 = 2""",
                "UPDATE metrics SET step = step + 1 WHERE id % 5 = 0",
                """REPLACE INTO metrics (run_id, run_name, timestamp, step, metrics, log_id)
                SELECT run_id, run_name, timestamp, step, '{"a":1}', log_id FROM metrics LIMIT 1""",
                "DROP TRIGGER IF EXISTS stepwell_metrics_updated",
            ]
        )
        sql(self.database, edit)

    def back_up_or_restore(self):
        self.finish()
        if self.backup.exists():
            for file in self.database.parent.glob("p.db-*"):
                file.unlink()
            self.backup.replace(self.database)
        else:
            with closing(sqlite3.connect(self.database)) as db:
                db.backup(copy := sqlite3.connect(self.backup))
                copy.close()

    def harm_cache(self):
        files = sorted(path for path in self.cache.rglob("*") if path.is_file())
        for file in self.random.sample(files, min(len(files), 3)):
            data, other = bytearray(file.read_bytes() or b"x"), self.random.choice(files)
            place = self.random.randrange(len(data))
            flipped = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
            file.write_bytes(self.random.choice([flipped, data[:place], other.read_bytes()]))
        if files:
            self.random.choice(files).unlink()


def spelled(row):
    strict = json.loads(json.dumps(row), parse_constant=str)
    return json.dumps(strict, separators=(",", ":")).encode()


def check_curves(project, expected):
    for run in project.runs():
        points = project.points(run)
        found = {key: [[p["step"], p["value"]] for p in each] for key, each in points.items()}
        assert same(found, {key: list(map(list, each)) for key, each in expected[run.id].items()})
    for run_id, (_, by_key) in project.curves(max_points=10_000).items():
        assert by_key.keys() == expected[run_id].keys()
        for key, table in by_key.items():
            if numbers := [[s, float(v)] for s, v in expected[run_id][key] if plain.is_number(v)]:
                assert same([[r["step"], float(r["value"])] for r in table.to_pylist()], numbers)


def check_summaries(project, expected, shown):
    for run in project.runs():
        assert same(run.summary, {key: points[-1][1] for key, points in expected[run.id].items()})
        assert run.row_count == sum(row.run_id == run.id for row in shown.rows)
        assert run.last_step == max((row.step for row, _ in shown.visible(run)), default=None)
        for key, points in expected[run.id].items():
            stats = run.stats(key)
            numbers = [(step, value) for step, value in points if plain.is_number(value)]
            finite = [point for point in numbers if math.isfinite(point[1])]
            assert (stats.values, stats.last_step) == (len(points), points[-1][0])
            assert stats.non_finite == len(numbers) - len(finite)
            if finite:
                assert (stats.min_step, stats.min) == min(finite, key=lambda p: p[1])
                assert (stats.max_step, stats.max) == max(finite, key=lambda p: p[1])


def check_scalars(project, rows):
    found = project.query("SELECT run_id, key, step, value * 1.0 AS value FROM all_scalars")
    assert Counter(tuple(row.values()) for row in found.to_pylist()) == Counter(
        (run_id, key, step, None if math.isnan(value) else float(value))
        for run_id, step, _, _, values, _ in rows
        for key, value in values.items()
        if plain.is_number(value)
    )


def check_export(project, database):
    table = pq.ParquetFile(project.export("out")[0]).read()
    own = ["id", "run_id", "run_name", "step", "timestamp", "log_id"]
    stored = sql(database, f"SELECT {', '.join(own)} FROM metrics ORDER BY id")
    assert [tuple(row.values()) for row in table.select(own).to_pylist()] == stored
    assert same([*rebuilt(table)], [plain.restored(row) for _, row in stored_rows(database)])


def check(project, database):
    shown = plain.Shown(database, project.runs())
    expected, rows = {run.id: shown.curves(run) for run in shown.runs.values()}, shown.rows
    assert {run.id for run in project.runs()} >= {run_id for run_id, *_ in rows}
    check_summaries(project, expected, shown)
    check_curves(project, expected)
    return rows


@pytest.mark.parametrize("seed", range(12))
def test_readers_see_what_the_json_says(seed, folder):
    history = History(seed, folder)
    for _ in range(25):
        history.change()
        if history.random.random() < 0.7:
            check(history.project, history.database)
    history.finish()
    check_scalars(history.project, check(history.project, history.database))
    check_export(history.project, history.database)


def log(values, name="r"):
    with stepwell.init("p", name, resume="allow", auto_log_cpu=False) as run:
        for value in values:
            run.log({"x": value})


def values():
    return stepwell.Project("p").series("r", "x")["value"].to_pylist()


@pytest.fixture
def decoded(monkeypatch):
    """The ids of the rows that have been decoded."""
    ids, structure = [], decoder._structure

    def counting(table, chunk):
        ids.extend(range(chunk.first, chunk.last + 1))
        return structure(table, chunk)

    monkeypatch.setattr(decoder, "_structure", counting)
    return ids


def test_only_new_or_changed_rows_are_decoded(folder, decoded):
    log(range(200))
    assert (values(), len(decoded)) == ([*range(200)], 200)
    sql(folder / "p.db", "UPDATE metrics SET space_id = NULL")
    assert (values(), len(decoded)) == ([*range(200)], 200)
    log([200])
    assert values() == [*range(201)]
    assert 200 < len(decoded) < 220
    sql(folder / "p.db", """UPDATE metrics SET metrics = '{"x":-1}' WHERE id = 1""")
    assert values() == [-1, *range(1, 201)]
    assert len(decoded) < 250


def test_a_rename_or_a_tag_leaves_the_cache_warm(folder, decoded):
    log(range(30))
    project = stepwell.Project("p")
    files = project.keys() and {p: p.stat().st_mtime_ns for p in (folder / "cache").rglob("*")}
    project.tag_run("r", add=["best"])
    project.rename_run("r", "renamed")
    assert project.run("renamed").summary == {"x": 29}
    assert set(project.history()["run_name"].to_pylist()) == {"renamed"}
    assert {path: path.stat().st_mtime_ns for path in (folder / "cache").rglob("*")} == files
    assert len(decoded) == 30
    assert set(pq.read_table(project.export("out")[0])["run_name"].to_pylist()) == {"renamed"}


@pytest.fixture(params=["flat", "arrow"])
def quick_reader(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(decoder, "_FLAT_TRIES", 0)
    return request.param


def test_integers_stay_integers_beside_another_runs_floats(quick_reader):
    log([0.5, 1.0] * 20, "floats")
    log(range(40))
    log([2.0] * 40, "whole floats")
    assert same(values(), [*range(40)])
    assert same([run.summary["x"] for run in stepwell.Project("p").runs()], [1.0, 39, 2.0])
    assert [type(run.summary["x"]) for run in stepwell.Project("p").runs()] == [float, int, float]


def parsed_rows(monkeypatch):
    """How many rows each call of the slow decoder gets."""
    counts, exactly = [], python_reader.decode_exactly
    monkeypatch.setattr(
        python_reader, "decode_exactly", lambda data, n: counts.append(n) or exactly(data, n)
    )
    return counts


def test_values_that_are_not_finite_do_not_leave_the_fast_decoder(monkeypatch, quick_reader):
    slowly = parsed_rows(monkeypatch)
    log(logged := [0.5, math.nan, math.inf, -math.inf] * 20)
    assert same(values(), logged)
    assert slowly == {"flat": [], "arrow": [9]}[quick_reader]


def test_half_a_character_that_another_program_stored_is_spelled_out(folder):
    log(["a", "b"])
    sql(folder / "p.db", r"""UPDATE metrics SET metrics = '{"x":"\ud800"}' WHERE step = 1""")
    assert values() == ["a", r"\ud800"]


def test_a_cache_that_cannot_be_written_changes_nothing(folder):
    history = History(1, folder)
    history.cache.write_text("not a folder")  # permissions would not stop root
    for _ in range(5):
        history.log()
    check(history.project, history.database)
    assert history.cache.is_file()


def test_a_copy_that_went_its_own_way_is_told_apart(folder):
    log(range(20))
    shutil.copy(folder / "p.db", "copy")
    log([1] * 20)
    assert stepwell.Project("p").run("r").summary == {"x": 1}
    shutil.copy("copy", folder / "p.db")
    log([2] * 20)
    assert values() == [*range(20), *[2] * 20]
    assert stepwell.Project("p").run("r").stats("x").last == 2


def test_a_file_without_triggers_is_judged_by_its_times(folder, monkeypatch):
    monkeypatch.setattr(manifest, "_SETTLED_SECONDS", 0.0)
    log(range(20))
    sql(folder / "p.db", "DROP TRIGGER stepwell_metrics_updated")
    time.sleep(0.05)  # past a tick of the file system's clock
    assert values() == values() == [*range(20)]
    sql(folder / "p.db", """UPDATE metrics SET metrics = '{"x":9}' WHERE id = 1""")
    assert values() == [9, *range(1, 20)]


def test_readers_in_threads_and_processes_see_a_prefix_of_each_writer(folder):
    log([0], "first")
    writer = """
        import stepwell, sys
        with stepwell.init("p", sys.argv[1]) as run:
            for step in range(300):
                run.log({"x": step})
                if step % 10 == 0:
                    run.flush()
        for _ in range(20):
            for _, series in stepwell.Project("p").curves().values():
                found = series["x"]["value"].to_pylist() if series else []
                assert found == list(range(len(found)))
    """
    writers = [start(writer, name) for name in "ab"]
    project, done = stepwell.Project("p"), threading.Event()

    def read():
        while not done.wait(0.02):
            for run in project.runs():
                if stats := run.stats("x"):
                    found = project.series(run, "x")["value"].to_pylist()
                    assert found == [*range(len(found))]
                    assert stats.last == stats.max == stats.values - 1 < len(found)

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for process in writers:
                wait(process)
        finally:
            done.set()
    for each in readers:
        each.result()
    assert len(check(project, folder / "p.db")) == 601


def test_a_row_that_is_not_json_stops_only_its_own_run(folder):
    log([1, 2])
    log([3], "other")
    sql(folder / "p.db", "UPDATE metrics SET metrics = '{' WHERE id = 3")
    assert values() == [1, 2]
    with pytest.raises(stepwell.StoreError, match="id 3"):
        stepwell.Project("p").series("other", "x")


def test_reading_loads_no_pandas_and_warm_summaries_no_arrow():
    log([0.5, math.nan, {"a": True}, "text"] * 100)
    cold = 'p.top("x"), p.trends("x"), p.history(), p.series("r", "x", 9), p.export("out")'
    source = 'import stepwell, sys; p = stepwell.Project("p"); {}; assert "{}" not in sys.modules'
    python(source.format(cold, "pandas"))
    python(source.format('p.top("x"), p.trends("x"), p.keys()', "pyarrow"))
