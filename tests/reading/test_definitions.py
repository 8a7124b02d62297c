import math

import pytest

import stepwell
from tests.remote.stores import TOKENS
from tests.servers import serve


def train(name, values, project="p", **options):
    """Starts a run, and logs one row for each value."""
    run = stepwell.init(project, name, auto_log_cpu=False, **options)
    for step, value in enumerate(values):
        run.log({"judge": value, "loss": 1 - value, "tokens": 10 * step})
    return run


def ranked(project, metric, **options):
    return [(s.rank, s.runs[0].name, s.value) for s in project.top(metric, **options)]


def test_a_declared_goal_wins_over_the_name_and_yields_to_the_option(command):
    train("low", [0.25]).finish()
    with train("high", [0.75]):
        stepwell.define_metric("*", goal="maximize")
    project = stepwell.Project("p")
    assert ranked(project, "judge") == [(1, "high", 0.75), (2, "low", 0.25)]
    assert ranked(project, "loss")[0] == (1, "low", 0.75)
    assert ranked(project, "loss", goal="min")[0] == (1, "high", 0.25)
    assert command("check -p p -m judge --baseline low --json")["passed"]
    with train("elsewhere", [0.5], project="q") as run:
        run.define_metric("judge", goal="min")
    with pytest.raises(stepwell.UsageError, match="opposite goals"):
        command("top -p p -p q -m judge")


@pytest.mark.parametrize(
    ("summary", "value"),
    [("max", 1), ("min", 0.25), ("mean", 0.625), ("first", 0.5), ("best", 1), ("copy", 0.75)],
)
def test_a_declared_summary_is_the_same_everywhere(command, summary, value):
    with train("r", [0.5, 1, 0.25, 0.75]) as run:
        run.define_metric("jud*", summary=summary, goal="max")
        assert (run.summary["judge"], dict(run.summary)["loss"]) == (value, 0.25)
    project = stepwell.Project("p")
    assert project.run("r").summary == {"judge": value, "loss": 0.25, "tokens": 30}
    assert project.runs_table()["summary/judge"].to_pylist() == [value]
    assert command("top -p p -m judge --json")["runs"][0]["value"] == value
    assert command("check -p p -m judge --json")["value"] == value
    assert ranked(project, "judge", value="last") == [(1, "r", 0.75)]


def test_a_summary_yields_to_a_value_set_since_and_hides_no_divergence():
    with train("set", [0.5, 1]) as run:
        run.define_metric("judge", summary="max", goal="max")
        run.define_metric("tokens", summary="none")
        assert run.summary["judge"] == 1
        run.log({"judge": 1.5}, step=0)
        assert run.summary["judge"] == 1.5
        run.summary["judge"] = 0.125
        assert run.summary["judge"] == 0.125
    with train("lost", [2]) as run:
        run.log({"judge": math.nan})
    project = stepwell.Project("p")
    assert project.run("set").summary == {"judge": 0.125, "loss": 0}
    first, second = project.top("judge")
    assert (first.value, first.rank, second.status) == (0.125, 1, "diverged")


def test_calls_add_up_unless_they_overwrite():
    with train("a", [0.5, 1, 0.75]) as run:
        run.define_metric("judge", goal="max")
    with train("b", [0.25]) as run:
        run.define_metric("judge", summary="best")
    project = stepwell.Project("p")
    assert ranked(project, "judge") == [(1, "a", 1), (2, "b", 0.25)]
    with train("c", []) as run:
        run.define_metric("judge", step_metric=run.define_metric("tokens"), overwrite=True)
    assert ranked(project, "judge")[:2] == [(None, "b", 0.25), (None, "a", 0.75)]
    with project.snapshot() as snapshot:
        assert snapshot.definitions.of("judge").step_metric == "tokens"


def test_a_bad_argument_loses_nothing_else(capsys):
    with train("r", [0.5, 1, 0.75]) as run:
        run.define_metric("judge", 3, "max,median,min", "upwards", hidden=True, step_sync=True)
        run.define_metric("a", expr="{b} + 1")
        for name, expr in (
            ("x", "exp({loss}"),
            ("x*", "{loss}"),
            ("b", "{a}"),
            ("x", 3),
            (3, None),
        ):
            with pytest.raises(stepwell.UsageError):
                run.define_metric(name, expr=expr)
    warnings = capsys.readouterr().err
    assert all(text in warnings for text in ("step_metric=3", "'median'", "'upwards'", "hidden"))
    assert stepwell.Project("p").run("r").summary == {"judge": 1, "loss": 0.25, "tokens": 20}


def test_a_derived_metric_works_wherever_a_key_does_and_outlives_its_run(command):
    train("early", [0.5] * 30 + [-9] + [0.75] * 9).finish()
    with train("late", [0, 0.5]) as run:
        run.define_metric("ppl", expr="exp({loss})")
        run.define_metric("rate", expr="diff({tokens}) / diff(step)", summary="mean")
        assert (run.summary["ppl"], run.summary["rate"]) == (pytest.approx(math.exp(0.5)), 10)
    project = stepwell.Project("p")
    assert project.run("late").summary["rate"] == 10
    project.delete_run("late")
    expected = pytest.approx(math.exp(0.25))
    assert project.run("early").summary["ppl"] == expected
    for metric in ("ppl", "exp({loss})"):
        assert command("top -p p --json -m", metric)["runs"][0]["value"] == expected
        assert command("check -p p --json -m", metric)["value"] == expected
        assert (
            command("get metric -p p -r early --json -m", metric)["values"][-1]["value"] == expected
        )
        assert project.runs_table(keys=[metric])[f"summary/{metric}"].to_pylist() == [expected]
        assert [each.step for each in project.anomalies("early", metric)] == [30]
        assert "1.284" in command("watch -p p -m", metric)
    with pytest.raises(stepwell.NotFoundError, match="'loss'"):
        project.anomalies("early", "exp({los})")
    with pytest.raises(stepwell.NotFoundError, match="Did you mean 'loss'"):
        project.top("exp({los})")
    with pytest.raises(stepwell.UsageError, match="needs"):
        project.top("exp({loss}")


def declare_and_check(read, **options):
    with train("r", [0.5, 1, 0.75], **options) as run:
        run.define_metric("judge", summary="best", goal="max")
        run.define_metric("twice", expr="2 * {judge}")
    project = read()
    assert ranked(project, "judge") == [(1, "r", 1)]
    assert project.run("r").summary == {"judge": 1, "loss": 0.25, "tokens": 20, "twice": 1.5}


@pytest.mark.parametrize("runs", [None, ["r"]])
def test_definitions_survive_an_export_and_an_import(command, runs):
    def imported():
        stepwell.Project("p").export("out", runs=runs)
        command("import out -p copy")
        return stepwell.Project("copy")

    declare_and_check(imported)


def test_definitions_reach_a_server(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPWELL_WRITE_TOKEN", TOKENS.write)
    with serve(tmp_path / "served", tokens=TOKENS) as server:
        declare_and_check(lambda: stepwell.Project("p", tmp_path / "served"), server_url=server.url)
