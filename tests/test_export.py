import json
import math
import threading

import duckdb
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell.kernel.records.decoding import restore_floats
from tests import strategies
from tests.programs import sql

OWN = ["id", "run_id", "timestamp", "run_name", "step", "log_id", "space_id"]
MANY = 6000  # enough for several chunks, so that both decoders are used


def exported(rows, project="p"):
    with stepwell.init(project, "r", {"lr": 0.1}, auto_log_cpu=False) as run:
        for row in rows:
            run.log(row)
    stepwell.Project(project).export("out")
    return pq.read_table(f"out/{project}.parquet")


def rebuilt(table):
    """The logged rows, from nothing but the file."""
    layout = json.loads(table.schema.metadata[b"trackio"])
    nullable = json.loads(table.schema.metadata.get(b"stepwell_null_fields", "[]"))

    def present(value, path):
        if not isinstance(value, dict):
            return value
        kept = {k: v for k, v in value.items() if v is not None or [*path, k] in nullable}
        return {key: present(item, [*path, key]) for key, item in kept.items()}

    for record in table.drop_columns(OWN).to_pylist():
        row = dict.fromkeys(record.pop(layout["null_keys_column"], None) or ())
        for column, value in record.items():
            if value is not None:
                key = layout["key_columns"].get(column, column)
                as_json = column in layout["json_columns"]
                row[key] = restore_floats(json.loads(value)) if as_json else present(value, [key])
        yield row


def test_each_table_gets_a_file_with_its_own_columns_first():
    with stepwell.init("p", "a,b", {"lr": 0.1, "opt": {"name": "sgd"}}, auto_log_cpu=False) as run:
        run.log({"z": 1.5, "a": 2}, 3)
        run.log_system({"fan": 4})
        run.alert("Title")
    stepwell.Project("p").export("out")
    [row] = pq.read_table("out/p.parquet").to_pylist()
    assert list(row) == [*OWN, "z", "a"]
    assert (row["run_id"], row["run_name"], row["step"], row["z"]) == (run.id, "a,b", 3, 1.5)
    assert pq.read_table("out/p_system.parquet")["fan"].drop_null().to_pylist() == [4]
    [config] = pq.read_table("out/p_configs.parquet").to_pylist()
    assert (config["run_id"], config["lr"], config["opt"]) == (run.id, 0.1, {"name": "sgd"})
    assert pq.read_table("out/p_alerts.parquet")["title"].to_pylist() == ["Title"]


LAST_ROWS = {
    "nan": (1.5, math.nan, pa.float64()),
    "infinity": (1, -math.inf, pa.float64()),
    "int_then_float": (1, 0.5, pa.float64()),
    "beyond_2_53": (1, 2**53 + 1, pa.int64()),
    "beyond_2_53_among_floats": (0.5, 2**53 + 1, pa.string()),
    "beyond_2_64": (1, 2**70, pa.string()),
    "dates": ("2020-01-02", "2020-01-03T04:05:06", pa.string()),
    "number_then_text": (1.5, "1.5", pa.string()),
    "text_then_nan": ("x", math.nan, pa.string()),
    "bool_then_int": (True, 1, pa.string()),
    "none": (1.5, None, pa.float64()),
    "empty_dict": ({"a": 1}, {}, pa.string()),
    "new_field": ({"a": 1}, {"b": 0.5}, pa.struct({"a": pa.int64(), "b": pa.float64()})),
    "lists": ([1], [0.5, math.nan, None], pa.list_(pa.float64())),
}


@pytest.mark.parametrize(("usual", "last", "expected"), LAST_ROWS.values(), ids=LAST_ROWS)
def test_the_last_row_can_change_a_column_without_loss(usual, last, expected):
    rows = [{"key": usual}] * MANY + [{"key": last}]
    table = exported(rows)
    assert table["key"].type == expected
    assert strategies.same(list(rebuilt(table)), rows)


def test_late_and_clashing_keys_are_read_by_other_engines():
    rows = [{"loss": 0.5}] * MANY + [{"loss": math.nan, "late": 1, "step": "mine", "id": 2.5}]
    table = exported(rows)
    assert table.column_names == [*OWN, "loss", "late", "__trackio_key__step", "__trackio_key__id"]
    assert strategies.same(list(rebuilt(table)), rows)
    assert pandas.read_parquet("out/p.parquet")["late"].sum() == 1
    assert polars.read_parquet("out/p.parquet")["loss"].is_nan().sum() == 1
    query = "SELECT step, __trackio_key__step FROM 'out/p.parquet' WHERE isnan(loss)"
    assert duckdb.sql(query).fetchall() == [(MANY, "mine")]


@settings(max_examples=60)
@given(st.lists(st.tuples(strategies.rows, st.sampled_from([1, 1, 300, 2500])), max_size=4))
def test_any_rows_come_back_from_the_file(stretches):
    rows = [row for row, count in stretches for _ in range(count)]
    assert strategies.same(list(rebuilt(exported(rows, stepwell.new_run_id()))), rows)


def test_rows_that_suddenly_grow_are_exported():
    rows = [{"x": "small"}] * 300 + [{"x": "y" * 900_000}] * 24
    assert exported(rows)["x"].to_pylist() == [row["x"] for row in rows]


def test_an_export_during_training_is_one_snapshot():
    run, stop = stepwell.init("p", auto_log_cpu=False), threading.Event()

    def train():
        while not stop.wait(0.0005):
            run.log({"x": 1.0})
            run.alert("after each row")

    thread = threading.Thread(target=train)
    thread.start()
    counts = set()
    try:
        while len(counts) < 4:
            stepwell.Project("p").export("out")
            steps = pq.read_table("out/p.parquet")["step"].to_pylist()
            assert steps == list(range(len(steps)))
            assert len(steps) - pq.read_table("out/p_alerts.parquet").num_rows in (0, 1)
            counts.add(len(steps))
    finally:
        stop.set()
        thread.join()


def test_a_failed_export_leaves_the_earlier_one_whole(folder, tmp_path):
    exported([{"x": 1}])
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with stepwell.init("p") as run:
        run.log({"x": 2})
    columns = "run_id, timestamp, run_name, metrics"
    sql(folder / "p.db", f"INSERT INTO system_metrics ({columns}) VALUES ('r', 't', 'r', '{{oops')")
    with pytest.raises(stepwell.StoreError, match="does not hold a JSON object"):
        stepwell.Project("p").export("out")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
