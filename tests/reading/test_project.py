import math
import statistics

import numpy as np
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepwell
from stepwell.reading.downsampling import outline
from stepwell.reading.goals import goal_of
from tests.strategies import same


def names(runs):
    return [run.name for run in runs]


def logged(rows, name="r", **options):
    with stepwell.init("p", name, auto_log_cpu=False, **options) as run:
        for row in rows:
            run.log(row)
    return stepwell.Project("p")


def test_runs_are_filtered(sweep):
    assert names(sweep.runs(status="failed")) == ["oom"]
    assert names(sweep.runs(status=["diverged", "failed"])) == ["lr1.0-s0", "oom"]
    assert names(sweep.runs(group="lr0.1", tag=["sweep", "seed1"])) == ["lr0.1-s1"]
    nested, flat = sweep.runs(config={"opt": {"lr": 0.1}}), sweep.runs(config={"opt/lr": 0.1})
    assert names(nested) == names(flat) == ["lr0.1-s0", "lr0.1-s1"]
    with pytest.raises(stepwell.NotFoundError, match="'finished'"):
        sweep.runs(status="finishd")


def test_runs_are_found_by_id_name_or_view(sweep):
    run = sweep.run("oom")
    assert sweep.run(run.id).status == sweep.run(run).status == "failed"
    assert [*sweep.curves([run.id, "empty", run])] == [run.id, sweep.run("empty").id]
    with pytest.raises(stepwell.NotFoundError, match="'oom'"):
        sweep.curves([run, "ooom"])


def test_summaries_have_extremes_and_their_steps(sweep):
    run = sweep.run("lr0.1-s0")
    assert run.summary == {"val/loss": 0.2, "val/acc": 0.8}
    assert run.stats("val/loss") == (0.2, 2, 3, 0.1, 1, 0.8, 0, 0)
    assert (run.stats("absent"), run.diverged) == (None, False)
    lost = sweep.run("lr1.0-s0")
    assert same(list(lost.stats("val/loss")), [math.nan, 2, 3, 0.01, 1, 0.5, 0, 1])
    assert lost.diverged


def test_a_nan_that_passes_or_is_not_a_loss_is_no_divergence():
    rows = [{"loss": math.nan}, {"loss": 1.0, "grad_norm": math.inf, "loss_scale": math.inf}]
    assert not logged(rows).run("r").diverged


def test_history_is_one_call_from_pandas_and_polars(sweep):
    frame = sweep.history(sweep.runs(group="lr0.1"), "val").to_pandas()
    assert list(frame) == ["run_id", "run_name", "step", "timestamp", "val/loss", "val/acc"]
    assert frame.groupby("run_name")["val/loss"].min().tolist() == [0.1, 0.4]
    assert polars.from_arrow(sweep.history("lr1.0-s0"))["val/loss"].is_nan().sum() == 1
    assert len(sweep.history("empty")) == 0
    with pytest.raises(stepwell.NotFoundError, match="'val/loss'"):
        sweep.history(keys=["val/los"])


def test_sparse_keys_take_memory_only_near_their_values(tmp_path):
    rows = [{f"k{step % 1000}": step + 0.5} for step in range(5000)]
    project = logged(rows)
    history = project.history()
    assert history.get_total_buffer_size() < 2_000_000  # filled in, it would take 40 MB
    for key in ("k0", "k500", "k999"):
        expected = [row.get(key) for row in rows]
        assert history[key].to_pylist() == expected
    exported = polars.read_parquet(project.export(tmp_path / "out")[0], columns=[key])
    assert exported[key].to_list() == expected


def test_a_literal_key_comes_before_a_nested_one():
    project = logged([{"a": {"b": 1}, "a/b": 2}, {"a": {"b": 3}}])
    assert project.series("r", "a/b")["value"].to_pylist() == [2, 3]
    assert project.query("SELECT value FROM scalars")["value"].to_pylist() == [2, 3]


def test_spread_across_seeds(sweep):
    last = sweep.spread("val/loss", sweep.runs(group="lr0.1")).to_pylist()[-1]
    std = statistics.stdev([0.2, 0.4])
    assert last == pytest.approx(
        {"step": 2, "mean": 0.3, "std": std, "min": 0.2, "max": 0.4, "runs": 2}
    )
    means = sweep.spread("val/loss", sweep.runs(group="lr1.0"))["mean"].to_pylist()
    assert same(means, [0.5, 0.155, math.nan])


@pytest.mark.parametrize("value", ["last", "best"])
@pytest.mark.parametrize("metric", ["val/loss", "val/acc"])
def test_a_diverged_run_or_group_never_leads(sweep, metric, value):
    """It has the lowest loss of all, and ends on the highest accuracy."""
    board = sweep.top(metric, value=value)
    assert board[0].runs[0].name == ("lr1.0-s1" if value == "last" else "lr0.1-s0")
    assert [(s.runs[0].name, s.status) for s in board[-3:]] == [
        ("oom", "failed"),
        ("lr1.0-s0", "diverged"),
        ("empty", "finished"),
    ]
    groups = sweep.top(metric, sweep.runs(tag="sweep"), value=value, group_by="opt/lr")
    assert [each.group["opt/lr"] for each in groups] == [0.1, 0.01, 1.0]
    assert math.isnan(groups[-1].value)


def test_a_metric_names_its_goal():
    for metric in ("val/loss", "eval_ppl", "reward_model/loss", "top1_error", "valLoss"):
        assert goal_of(metric) == "min"
    for metric in ("val/accuracy", "eval_f1", "mAP", "loss_model/reward", "acc@5", "r2", "rougeL"):
        assert goal_of(metric) == "max"
    assert goal_of("lr") is None


@given(st.lists(st.floats(), min_size=1, max_size=200), st.integers(5, 60))
def test_an_outline_keeps_the_ends_and_extremes_of_each_bucket(values, budget):
    places = outline(np.array(values), budget).tolist()
    assert places == sorted(set(places))
    if len(values) <= budget:
        assert len(places) == len(values)
        return
    assert len(places) <= budget
    buckets = budget // (4 if all(map(math.isfinite, values)) else 5)
    for start in range(0, len(values), size := math.ceil(len(values) / buckets)):
        bucket = values[start : start + size]
        kept = [values[place] for place in places if start <= place < start + size]
        assert {start, start + len(bucket) - 1} <= set(places)
        assert all(map(math.isfinite, kept)) == all(map(math.isfinite, bucket))
        if finite := list(filter(math.isfinite, bucket)):
            assert {min(finite), max(finite)} <= set(kept)


def test_one_spike_in_ten_million_points_is_kept():
    values = np.random.default_rng(0).random(10_000_000)
    values[[1_234_567, 7_654_321, 7_654_400]] = -9, 9, math.nan
    assert {1_234_567, 7_654_321, 7_654_400} <= set(outline(values, 100).tolist())


def test_each_series_has_its_own_budget_and_a_range_has_full_detail():
    rows = [{"loss": 9.0 if step == 777 else 1 / (step + 1)} for step in range(3000)]
    rows[1500] |= {"loss": math.inf, "rare": 4}
    project = logged(rows)
    [(_, series)] = project.curves(max_points=50).values()
    assert len(series["loss"]) <= 50
    assert {0, 777, 1500, 2999} <= set(series["loss"]["step"].to_pylist())
    assert series["rare"]["value"].to_pylist() == [4]
    assert project.series("r", "loss", 50, (770, 810))["step"].to_pylist() == [*range(770, 811)]
    with pytest.raises(stepwell.UsageError, match="max_points"):
        project.series("r", "loss", 0)


def test_polling_gives_a_run_again_only_when_it_has_changed():
    with stepwell.init("p", "r", auto_log_cpu=False) as run:
        run.log({"x": 1})
        run.flush()
        project = stepwell.Project("p")
        known = [project.curves(max_points=10)[run.id].version]
        assert project.curves(max_points=10, known=known) == {}
        assert run.id in project.curves(max_points=20, known=known)
        run.log({"x": 2})
    [(_, series)] = project.curves(max_points=10, known=known).values()
    assert series["x"]["value"].to_pylist() == [1, 2]


def test_system_metrics_have_times_and_no_steps():
    with stepwell.init("p", "r", auto_log_cpu=False) as run:
        for speed in (3, 4):
            run.log_system({"fan": speed})
            run.flush()
            assert "fan" in stepwell.Project("p").keys(system=True)
    table = stepwell.Project("p").series("r", "fan", system=True)
    assert (table.column_names, table["value"].to_pylist()) == (["timestamp", "value"], [3, 4])
