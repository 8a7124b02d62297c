"""Forks, derived metrics, globs and "last", through every way of reading."""

import json
import math

import pyarrow.parquet as pq
import pytest

import stepwell
from stepwell_integrations.dashboard import run_facts
from stepwell_integrations.dashboard.feed import Feed

QUIET = {"auto_log_cpu": False, "auto_log_gpu": False}


def log(name, rows, **options):
    with stepwell.init("p", name, **QUIET, **options) as run:
        for step, row in rows:
            run.log(row, step=step)
    return run


def curve(project, run, key):
    return [(row["step"], row["value"]) for row in project.series(run, key).to_pylist()]


@pytest.fixture
def family():
    first = log("first", [(step, {"x": step, "early": 1}) for step in range(6)])
    second = log("second", [(4, {"x": 40}), (5, {"x": 50})], fork_from=(first.id, 3))
    log("third", [(5, {"x": 500})], fork_from=(second.id, 4))
    log("first", [(0, {"x": -1})], resume="must", from_step=0)  # after the forks began
    return stepwell.Project("p")


def test_a_fork_inherits_what_its_ancestors_showed_when_it_began(family):
    expected = [(0, 0), (1, 1), (2, 2), (3, 3), (4, 40), (5, 500)]
    assert curve(family, "third", "x") == expected
    assert curve(family, "first", "x") == [(0, -1)]
    history = family.history("third", "x").to_pylist()
    assert [(row["run_name"], row["step"], row["x"]) for row in history] == [
        ("third", *point) for point in expected
    ]
    third = family.run("third")
    assert (third.summary, third.last_step, third.row_count) == ({"x": 500, "early": 1}, 5, 1)
    assert third.stats("x") == (500, 5, 6, 0, 0, 500, 5, 0)
    [(_, drawn)] = family.stretches([(third.id, "x", 0, None)])
    assert (drawn.columns["value"].tolist(), drawn.resumes) == ([0, 1, 2, 3, 40, 500], [4, 5])


def test_an_export_of_a_fork_takes_its_ancestors_along(family):
    log("other", [(0, {"x": 9})])
    table = pq.read_table(family.export("out", runs="second")[0])
    assert set(table["run_name"].to_pylist()) == {"first", "second"}


@pytest.fixture
def derived():
    with stepwell.init("p", "a", **QUIET) as run:
        run.define_metric("ppl", expr="exp({val/loss})")
        run.define_metric("val/*", step_metric="tokens", goal="max")
        for step, loss in enumerate([2.0, 0.0, 1.0]):
            run.log({"val": {"loss": loss}, "tokens": 10 * step})
    log("b", [(0, {"val/loss": 3.0})])
    log("own", [(0, {"ppl": 7.0, "val/loss": 1.0})])
    return stepwell.Project("p")


@pytest.mark.parametrize("key", ["ppl", "exp({val/loss})"])
def test_a_derived_metric_works_wherever_a_key_does(derived, key, tmp_path):
    values, run = pytest.approx([math.e**2, 1, math.e]), derived.run("a")
    assert derived.series("a", key)["value"].to_pylist() == values
    assert [point["value"] for point in derived.points("a", key)[key]] == values
    assert derived.history("a", [key, "tokens"])[key].to_pylist() == values
    assert derived.spread(key, "a")["mean"].to_pylist() == values
    [(_, drawn)] = derived.stretches([(run.id, "tokens", 0, None)], x=(key,))
    assert drawn.columns["x"].tolist() == values
    assert run.stats(key) == pytest.approx((math.e, 2, 3, 1, 1, math.e**2, 0, 0))
    assert derived.trends(key, "a") == {run.id: "█▁▃"}
    assert derived.top(key, goal="max")[0].value == pytest.approx(math.e**3)
    assert pq.read_table(derived.export("out", None, "a", [key])[0])[key].to_pylist() == values
    [file] = derived.export(tmp_path / "rows.jsonl", runs="a", keys=[key])
    assert [json.loads(line)["metrics"][key] for line in file.read_text().splitlines()] == values


def test_a_logged_key_comes_before_a_derived_one(derived):
    assert [run.summary["ppl"] for run in derived.runs()] == pytest.approx([math.e, math.e**3, 7])
    found = pq.read_table(derived.export("out", keys=["ppl"])[0])["ppl"].to_pylist()
    assert found[-2:] == pytest.approx([math.e**3, 7])


def test_a_key_with_braces_is_no_fault_of_the_runs_that_lack_it():
    runs = [log("a", [(0, {"loss {x}": 1})]), log("b", [(0, {"x": 2})])]
    project = stepwell.Project("p")
    assert project.curves("b", "loss {x}")[runs[1].id].series == {}
    assert [run.last("loss {x}") for run in project.runs()] == [1, None]
    with pytest.raises(stepwell.UsageError, match="character 1"):
        project.series("b", "lost {x}")


def test_a_new_definition_changes_cached_answers(derived):
    before = derived.curves("b", "ppl", 10), derived.run("b").last("ppl")
    with stepwell.init("p", "c", **QUIET) as run:
        run.define_metric("ppl", expr="2 ** {val/loss}")
    [(_, series)] = derived.curves(
        "b", "ppl", 10, known=[v for v, _ in before[0].values()]
    ).values()
    assert (series["ppl"]["value"].to_pylist(), derived.run("b").last("ppl")) == ([8], 8)


def test_the_catalog_has_derived_metrics_goals_and_axes(derived):
    catalog, run = Feed().since(derived, ""), derived.run("b")
    assert catalog["keys"] == dict.fromkeys(["ppl", "tokens", "val/loss"], "number")
    assert catalog["keySets"][catalog["progress"][run.id]["keySet"]] == ["ppl", "val/loss"]
    assert catalog["goals"] == {"ppl": "min", "val/loss": "max"}
    assert catalog["stepMetrics"] == {"val/loss": "tokens"}


def test_globs_choose_keys_and_a_literal_key_wins():
    log("r", [(0, {"g/1/w": 1, "g/2/w": 2, "g/2/b": 3, "a*": 4, "ab": 5})])
    project = stepwell.Project("p")
    assert project.history(runs="r", keys="g/*/w").column_names[4:] == ["g/1/w", "g/2/w"]
    assert list(project.points("r", ["g/2/?", "a*"])) == ["g/2/w", "g/2/b", "a*"]
    assert [list(each.series) for each in project.curves(keys="*/b").values()] == [["g/2/b"]]
    assert pq.read_table(project.export("out", keys="*/w")[0]).column_names[7:] == [
        "g/1/w",
        "g/2/w",
    ]
    assert (
        project.keys(runs="r") == project.keys(run="r") == project.history(run="r").column_names[4:]
    )
    with pytest.raises(stepwell.NotFoundError):
        project.history(keys="z*")


def test_last_is_the_latest_thing_done():
    with stepwell.init("p", "r", **QUIET) as run:
        run.summary["acc"] = 0.0
        run.log({"acc": 0.9, "val/loss": 1.0})
        run.summary["val"] = {"loss": 0.1}
    project = stepwell.Project("p")
    assert project.run("r").summary == {"acc": 0.9, "val/loss": 0.1}
    assert Feed().since(project, "")["runs"][run.id]["summary"] == {"val/loss": 0.1}
    with project.snapshot() as snapshot:
        results = run_facts.results(snapshot)[run.id]
    assert results == {"acc": [0.9, 0.9, 0.9], "val/loss": [0.1, 1.0, 1.0]}


def test_a_row_that_logs_x_has_its_own():
    rows = [(1, {"samples": 32 * n, "loss": n}) for n in (1, 2, 3, 4)]
    run = log("r", [(0, {"loss": 0}), *rows, (2, {"loss": 5})])
    [(_, drawn)] = stepwell.Project("p").stretches([(run.id, "loss", 0, None)], x=("samples",))
    assert math.isnan(drawn.columns["x"][0])
    assert drawn.columns["x"][1:].tolist() == [32, 64, 96, 128, 128]


def test_a_later_evaluation_replaces_nothing_until_it_trains_on():
    log("r", [(step, {"loss": step}) for step in range(3)])
    project = stepwell.Project("p")
    with stepwell.init("p", "r", resume="must", **QUIET) as run:
        run.log({"loss": 9}, step=2)
        run.flush()
        assert curve(project, "r", "loss")[-2:] == [(2, 2), (2, 9)]
        assert project.run("r").stats("loss").values == 4
        run.log({"loss": 8}, step=3)
    assert curve(project, "r", "loss") == [(0, 0), (1, 1), (2, 9), (3, 8)]
    assert project.run("r").stats("loss").values == 4
