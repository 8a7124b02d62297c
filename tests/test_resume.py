import pytest

import stepwell
from tests.programs import sql


def attempt(values, **options):
    with stepwell.init("p", "r", resume="allow", **options) as run:
        for step, row in values:
            run.log(row, step)
    return run


def curve(key):
    table = stepwell.Project("p").series("r", key)
    return list(zip(table["step"].to_pylist(), table["value"].to_pylist(), strict=True))


def test_resuming_by_name_continues_steps_config_and_summary():
    with stepwell.init("p", "r", {"lr": 1, "seed": 2}, group="g", tags=["t"]) as first:
        first.log({"loss": 1.0, "only_before": 5}, 4)
        first.summary["best"] = 3
    with stepwell.init("p", "r", {"lr": 2}, resume="must") as second:
        second.log({"loss": 0.5})
        assert (second.id, second.resumed, second.config) == (first.id, True, {"lr": 2, "seed": 2})
        assert dict(second.summary) == {"loss": 0.5, "only_before": 5, "best": 3}
    [run] = stepwell.Project("p").runs()
    assert (run.config, run.group, run.tags) == ({"lr": 2, "seed": 2}, "g", ("t",))
    assert len(run.attempts) == 2
    assert curve("loss") == [(4, 1.0), (5, 0.5)]


def test_an_id_wins_over_a_name_and_a_name_finds_the_latest():
    older, newer = stepwell.init("p", "twin"), stepwell.init("p", "twin")
    older.finish()
    newer.finish()
    assert stepwell.init("p", "twin", resume="must").id == newer.id
    again = stepwell.init("p", "other", id=older.id, resume="must")
    assert (again.id, again.name) == (older.id, "twin")


def test_the_modes_of_resume():
    with pytest.raises(stepwell.NotFoundError, match="resume='allow'"):
        stepwell.init("p", "r", resume="must")
    run = attempt([], id="mine")
    assert (run.id, run.resumed) == ("mine", False)
    with pytest.raises(stepwell.UsageError, match="exists"):
        stepwell.init("p", id="mine")


def test_the_latest_attempt_wins_for_its_keys_and_steps_only(folder):
    attempt([(0, {"a": 1}), (1, {"a": 1, "b": 1}), (2, {"a": 1})])
    attempt([(1, {"a": 2}), (1, {"a": 3})])
    assert sorted(curve("a")) == [(0, 1), (1, 2), (1, 3), (2, 1)]
    assert curve("b") == [(1, 1)]
    assert stepwell.Project("p").run("r").summary == {"a": 3, "b": 1}
    assert sql(folder / "p.db", "SELECT count(*) FROM metrics") == [(5,)]


def test_from_step_hides_the_abandoned_tail(folder):
    attempt([(step, {"a": 1}) for step in range(5)])
    attempt([(None, {"a": 2})], from_step=2)
    assert curve("a") == [(0, 1), (1, 1), (2, 2)]
    assert stepwell.Project("p").history("r")["a"].to_pylist() == [1, 1, 2]
    assert sql(folder / "p.db", "SELECT count(*) FROM metrics") == [(6,)]
