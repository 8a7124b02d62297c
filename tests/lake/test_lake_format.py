import json
import random
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell.plugin_api.records import Records
from stepwell_integrations.lake import catalog, encoding, layout
from stepwell_integrations.lake.store import Store
from stepwell_integrations.lake.writer import RunWriter
from tests import strategies
from tests.interop.logging_script import log_project
from tests.lake import nodes
from tests.programs import sql

WRITER = "0123456789abcdef"


def metrics(payloads, first=0):
    numbers = range(first, first + len(payloads))
    jitter = random.Random(0)
    micros = [n * 30_000 + jitter.randrange(20_000) for n in numbers]
    times = [_time(each) for each in micros]
    return Records("metrics", [f"{WRITER}-{n:012d}" for n in numbers], [*numbers], times, payloads)


def _time(micros):
    minutes, rest = divmod(micros, 60_000_000)
    return f"2026-01-01T{minutes // 60:02d}:{minutes % 60:02d}:{rest / 1e6:09.6f}+00:00"


def exactly(payload):
    """Tells 1 from 1.0, and 0.0 from -0.0."""
    return json.dumps(json.loads(payload), sort_keys=True)


def round_trip(payloads, cut=0):
    store = Store(stepwell.new_run_id())
    writer, whole = RunWriter(store, "p", "r", "name"), metrics(payloads)
    for part in (whole.part(slice(cut, None)), whole.part(slice(cut + 1))):
        if part.ids:
            writer.add([part])
    writer.tidy()
    [back] = nodes.run_records(store, "p", "r")
    assert back[:4] == whole[:4]
    assert list(map(exactly, back.payloads)) == list(map(exactly, payloads))
    return store


@settings(max_examples=40)
@given(st.lists(strategies.rows, min_size=1, max_size=6), st.integers(0, 3))
def test_any_rows_come_back_exactly_also_after_a_merge(rows, cut):
    round_trip(list(map(stepwell.Intake.encode, rows)), cut)


@pytest.mark.parametrize(
    "odd",
    [
        '{"x":3,"n":1,"big":5,"l":[0.5]}',
        '{"x":0.5,"n":2.0}',
        '{"x":-0.0,"big":9007199254740993}',
        '{"x":null,"l":[1,2.5]}',
        '{"x":"NaN","n":"-Infinity"}',
        '{"x":{"y":1},"x/y":2,"e":{}}',
        "{}",
    ],
)
def test_an_odd_row_among_many_plain_ones_comes_back(odd):
    rows = [f'{{"x":{n / 4},"n":{n},"big":{2**60 if n % 2 else n},"l":[0.5]}}' for n in range(1500)]
    round_trip([*rows, odd, *rows[:5]])


@pytest.mark.parametrize(("keys", "rows"), [(10, 1000), (1, 20_000), (20, 5000), (3000, 60)])
def test_files_are_small_and_one_key_lies_in_one_row_group(keys, rows):
    draw = random.Random(0).random
    logged = [json.dumps({f"layer/{k}": draw() for k in range(keys)}) for _ in range(rows)]
    store = round_trip([each.replace(" ", "") for each in logged])
    [file] = layout.data_files(store, "metrics")
    assert file.size <= 12 * keys * rows
    footer = pq.read_metadata(store.path(file.name))
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    [own] = [g for g in groups if (s := g.column(4).statistics).min <= "layer/0" <= s.max]
    assert own.num_rows <= max(keys * rows // 5, rows)
    assert pq.read_schema(store.path(file.name)).remove_metadata() == layout.SCHEMAS["metrics"]


def test_a_whole_project_comes_back_through_an_intake(folder):
    log_project(stepwell, "p")
    stepwell.Project("p").export("lake", "partitioned")
    store = Store("lake")
    assert catalog.projects(store) == ["p"]
    with stepwell.Intake("p", "copy") as intake:
        for each in catalog.runs(store, "p"):
            with intake.run(each.run.id, each.run.name) as run:
                state = catalog.state_records(store, "p", each.run.id)
                for records in [*state, *nodes.run_records(store, "p", each.run.id)]:
                    encoding.add_to(run, records)
    for query in (
        "SELECT run_id, step, timestamp, log_id FROM metrics",
        "SELECT run_name, timestamp, log_id, metrics FROM system_metrics",
        "SELECT run_name, timestamp, title, text, level, step, alert_id FROM alerts",
        "SELECT id, step, key, trace_index, messages, metadata, spans, log_id FROM traces",
        "SELECT run_id, kind, log_id, step, timestamp FROM stepwell_records",
        "SELECT run_id, run_name, config, created_at FROM configs",
        "SELECT attempt_id, status, finished_at, provenance FROM stepwell_attempts",
    ):
        assert sorted(sql(Path("copy/p.db"), query)) == sorted(sql(folder / "p.db", query)), query


def test_listing_many_runs_takes_few_requests_and_sees_later_changes():
    with stepwell.Intake("p") as intake:
        for number in range(40):
            config = {"lr": number, "odd": [float("nan"), 2**70]}
            with intake.run(f"id{number}", f"run{number}", config=config, tags=["a"]) as run:
                run.add_attempt(f"a{number}", "failed", 1_700_000_000 + number, error="no")
    project = stepwell.Project("p")
    project.export("lake", "partitioned")
    indexed = catalog.runs(store := Store("lake"), "p")
    assert store.counts["get"] == 1
    assert [each.run.config["lr"] for each in indexed] == list(range(40))
    project.rename_run("run7", "seven")
    project.export("lake", "partitioned")
    assert catalog.runs(store, "p")[7].run.name == "seven"
    Path("lake/_stepwell/catalog/p.json.zst").write_text("damaged")
    assert repr(catalog.runs(store, "p")[:7]) == repr(indexed[:7])


@pytest.mark.parametrize("text", ["é", "007", "12e4", "1.5d", "2024-01-31", "null", "a b%41/+"])
def test_partitions_read_as_their_texts(text):
    RunWriter(store := Store("lake"), text, text, "name").add([metrics(['{"x":1}'])])
    query = "SELECT project, run_id FROM 'lake/metrics/*/*/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(text, text)]
    assert layout.data_files(store, "metrics", text, text)[0][3:5] == (text, text)
