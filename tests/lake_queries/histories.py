"""Runs with random resumes and forks, and checks that any engine must pass."""

import json
import math
import random
import tarfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import stepwell
from tests.programs import sql

KEYS = ["a", "b", "n/c"]
ODD_VALUES = [math.nan, math.inf, -math.inf, 2**53 + 1, -(2**62) - 1, 2**70, 7]
# Spark or DuckDB would take each of these for something else.
ODD_NAMES = [("é", "12e4"), ("007", "0042"), ("NULL", "2024-01-01")]
QUIET = {"auto_log_cpu": False, "auto_log_gpu": False, "save_code": False, "capture_console": False}

REFUSED = [
    "DROP VIEW curves",
    "CREATE TABLE mine AS SELECT 1",
    "INSERT INTO runs SELECT * FROM runs",
    "SET x = 1",
]


def log_histories(project, seed, attempts):
    """Each attempt starts a run, forks one or resumes one, and some stay open beside the next."""
    chance, ids, beside = random.Random(seed), [], []
    for number in range(attempts):
        if not ids or chance.random() < 0.3:
            parent = chance.choice([None, *ids[-2:]])
            options = {"fork_from": parent and (parent, chance.randrange(8)), "name": f"r{number}"}
            ids.append(run_id := f"{seed}-{number}")
        else:
            run_id = chance.choice(ids[-3:])
            options = {"resume": "must", "keep_points": chance.random() < 0.15}
            options["from_step"] = chance.choice([None, None, None, None, 0, 4])
        run = stepwell.init(project, id=run_id, **options, **QUIET)
        _log_some(chance, run, beside)
        beside.append(run)
        while beside and chance.random() < 0.8:
            beside.pop(0).finish(stopped=chance.choice([None, None, "pre-empted"]))
    for run in beside:
        run.finish()
    _add_foreign_rows(chance, stepwell.data_folder() / f"{project}.db")
    return stepwell.Project(project)


def _log_some(chance, run, beside):
    step = chance.choice([0, 3, 5, 7, 7])
    for _ in range(chance.choice([1, 1, 3, 8, 12])):
        writer = chance.choice([run, run, *beside])
        row = {key: _value(chance) for key in chance.sample(KEYS, chance.choice([1, 2, 3, 3]))}
        writer.log(row, step=step)
        if chance.random() < 0.1:
            writer.summary[chance.choice([*KEYS, "set"])] = _value(chance)
        step = min(step + chance.choice([1, 1, 1, 0]), 7)


def _value(chance):
    return chance.choice(ODD_VALUES) if chance.random() < 0.2 else chance.randrange(10**6) + 0.5


def _add_foreign_rows(chance, database):
    """Another program's rows name no writer, and so belong to the attempt of their time."""
    rows = sql(database, "SELECT run_id, run_name, timestamp, step FROM metrics ORDER BY id")
    for number, (run_id, name, time, step) in enumerate(chance.sample(rows, len(rows) // 20)):
        later = datetime.fromisoformat(time).astimezone(UTC) + timedelta(microseconds=1)
        values = json.dumps({"a": number + 0.25})
        sql(
            database,
            "INSERT INTO metrics (run_id, run_name, timestamp, step, metrics, log_id) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            *(run_id, name, later.isoformat(timespec="microseconds"), step, values, f"x{number}"),
        )


def exact(row):
    """Spell a value so that NaN equals itself, and a big integer differs from its double."""
    return spelled(row["value"] if row["json"] is None else json.loads(row["json"]))


def spelled(value):
    return repr(int(value) if math.isfinite(value) and value == int(value) else value)


def check_curves(ask, projects):
    found = defaultdict(list)
    for row in ask("SELECT * FROM curves").to_pylist():
        found[row["project"], row["run_id"], row["key"]].append((row["step"], exact(row)))
    expected = defaultdict(list)
    for project in projects:
        for run in project.runs():
            for key, points in project.points(run.id, project.keys(run.id)).items():
                expected[project.name, run.id, key] += [
                    (point["step"], spelled(point["value"])) for point in points
                ]
    assert {k: sorted(v) for k, v in found.items()} == {k: sorted(v) for k, v in expected.items()}


def check_last_values(ask, projects):
    found = ask("SELECT * FROM last_values").to_pylist()
    assert sorted(
        (r["project"], r["run_id"], r["run_name"], r["key"], exact(r)) for r in found
    ) == (
        sorted(
            (project.name, run.id, run.name, key, spelled(value))
            for project in projects
            for run in project.runs()
            for key, value in run.summary.items()
        )
    )


def log_odd_names():
    for project, run_id in ODD_NAMES:
        with stepwell.init(project, id=run_id, **QUIET) as run:
            run.log({"odd": 1.5})
    return [stepwell.Project(project) for project, _ in ODD_NAMES]


def check_odd_names(ask):
    found = ask("SELECT project, run_id FROM metrics WHERE key = 'odd'").to_pylist()
    assert sorted(tuple(row.values()) for row in found) == sorted(ODD_NAMES)
    chosen = ask("SELECT run_id FROM last_values WHERE project IN ('é', '7') AND key = 'odd'")
    assert chosen["run_id"].to_pylist() == ["12e4"]


def unpack_first_layout(folder):
    """Give a lake that version 0.1.0 exported, with one run for each of `ODD_NAMES`."""
    with tarfile.open(Path(__file__).with_name("first_layout.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "lake"


def check_first_layout(ask):
    check_odd_names(ask)
    found = ask("SELECT * FROM last_values WHERE project = '007' ORDER BY key").to_pylist()
    assert [(row["run_name"], row["key"], row["step"], row["json"]) for row in found] == [
        ("first", "loss", 1, None),
        ("first", "n", 1, str(2**60 + 1)),
        ("first", "note", None, '"good"'),
        ("first", "odd", 0, None),
    ]
    assert math.isnan(found[0]["value"])


def log_printed():
    with stepwell.init("printed", "one", {"lr": 0.5}, id="1", tags=["é", "b"], **QUIET) as run:
        for value in (0.1, math.nan, -math.inf, 2**63 + 1, "=text", 1e-7):
            run.log({"x": value})
    return stepwell.Project("printed")


# For the project of `log_printed`: a query, and its answer as `--json` prints it.
PRINTED = {
    "SELECT step, value, json FROM curves WHERE project = 'printed' ORDER BY value, step": [
        (4, None, '"=text"'),
        (2, "-Infinity", None),
        (5, 1e-7, None),
        (0, 0.1, None),
        (3, 2.0**63, str(2**63 + 1)),
        (1, "NaN", None),
    ],
    """SELECT sum(step) AS n, 0.3 AS n, max(tags) AS tags, count(*) > 1 AS "is many",
        max(get_json_object(config, '$.lr')) AS lr, DATE '2026-01-02' AS day
    FROM metrics JOIN runs USING (project, run_id) WHERE project = 'printed';""": [
        (15, 0.3, ["é", "b"], True, "0.5", "2026-01-02")
    ],
    "SELECT run_id FROM runs WHERE false": [],
}
