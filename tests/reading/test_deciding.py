"""Intervals, the doubt on a leader, and which settings matter, checked against scipy."""

import math

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import stepwell
from stepwell.cli.root import root
from stepwell.reading.confidence import Sample, are_apart, critical_t
from stepwell.reading.importance import effects


@pytest.mark.parametrize("freedom", [1, 1.07, 1.5, 2, 3.3, 9, 120, 20_000, 1e6])
def test_critical_values(freedom):
    assert critical_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-6)


def test_groups_are_apart_when_welchs_test_says_so():
    draw, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        both = [draw.normal(draw.normal(), draw.uniform(0.1, 2), draw.integers(2, 9)) for _ in "ab"]
        verdicts.append(are_apart(*(Sample(x.mean(), x.std(ddof=1), len(x)) for x in both)))
        assert verdicts[-1] == (stats.ttest_ind(*both, equal_var=False).pvalue < 0.05)
    assert 50 < sum(verdicts) < 250


def sweep(results):
    for name, values in results.items():
        for seed, value in enumerate(values):
            with stepwell.init("p", f"{name}{seed}", config={"arm": name, "seed": seed}) as run:
                run.log({"loss": value})


def test_a_grouped_leaderboard_has_intervals_and_doubts(command):
    sweep({"a": [1.0, 1.2, 1.1], "b": [1.1, 1.3, 1.15], "c": [3.0], "d": [1.0, math.nan]})
    board = command("top -p p -m loss --group-by arm --json")
    expected = stats.t.interval(0.95, 2, 1.1, stats.sem([1.0, 1.2, 1.1]))
    intervals = [(each["low"], each["high"]) for each in board["groups"]]
    assert intervals[0] == pytest.approx(expected)
    assert intervals[2:] == [(None, None)] * 2
    assert "Welch" in board["doubt"]
    sweep({"e": [0.1, 0.12, 0.11]})
    assert command("top -p p -m loss --group-by arm --json")["doubt"] is None
    sweep({"f": [0.01]})
    assert "two runs" in command("top -p p -m loss --group-by arm --json")["doubt"]


def random_search(draw, count):
    return {
        "lr": (10 ** draw.uniform(-5, -1, count)).tolist(),
        "optimizer": draw.choice(["adam", "sgd", "lion"], count).tolist(),
        "output": [f"runs/{n}" for n in range(count)],
        "model": ["gpt"] * count,
        **{f"idle{n}": draw.normal(size=count).tolist() for n in range(8)},
    }


@pytest.mark.parametrize("count", [60, 3000])
def test_planted_effects_are_found(count):
    settings = random_search(draw := np.random.default_rng(count), count)
    valley = np.abs(np.log10(settings["lr"]) + 3)  # which has no correlation with it
    costs = (
        valley + 0.9 * (np.array(settings["optimizer"]) != "lion") + draw.normal(size=count) / 10
    )
    found = {each.setting: each for each in effects(settings, costs)}
    assert found.keys() == settings.keys() - {"output", "model"}
    assert {key for key, each in found.items() if each.matters} == {"lr", "optimizer"}
    assert found["optimizer"].best == ["lion"]
    assert 1e-4 < found["lr"].best[0] < found["lr"].best[1] < 1e-2
    arms = [costs[np.array(settings["optimizer"]) == name] for name in ("adam", "sgd", "lion")]
    share = (stats.kruskal(*arms).statistic - 2) / (count - 3)
    assert found["optimizer"].share == pytest.approx(share, abs=1e-3)


@pytest.mark.parametrize("count", [6, 40])
def test_noise_raises_a_claim_in_no_more_than_one_sweep_of_twenty(count):
    draw = np.random.default_rng(0)
    sweeps = (effects(random_search(draw, count), draw.normal(size=count)) for _ in range(200))
    assert sum(any(each.matters for each in found) for found in sweeps) <= 15


def test_a_setting_that_makes_runs_diverge_matters(command):
    sweep({"a": [1.0, 1.2, 1.1, 0.9, 1.0, 1.3], "b": [math.nan] * 6})
    arm, seed = command("importance -p p -m loss --json")["settings"]
    assert (arm["setting"], arm["matters"], arm["best"], seed["matters"]) == (
        "arm",
        True,
        ["a"],
        False,
    )
    assert stepwell.Project("p").importance("loss", ["a0"]) == []


def test_too_few_runs_are_not_taken_for_no_effect():
    sweep({"a": [1.0], "b": [9.0]})
    assert "Nothing can be judged" in CliRunner().invoke(root, "importance -p p -m loss").stderr


def test_a_leader_that_ended_early_is_pointed_out(command, capsys):
    for name, loss, stopped in (("cut", 0.1, "pruned"), ("whole", 0.2, None), ("poor", 0.3, None)):
        run = stepwell.init("p", name, {"arm": name == "poor"})
        run.log({"loss": loss})
        run.finish(stopped=stopped)
    assert "'cut' ended early (stopped)" in command("top -p p -m loss --json")["doubt"]
    assert "group, 'cut' ended early" in command("top -p p -m loss --group-by arm --json")["doubt"]
    assert command("top -p p -m loss --status finished --json")["doubt"] is None
    assert command("top -p p -m loss --goal max --json")["doubt"] is None
    assert stepwell.Project("p").top("loss")[0].runs[0].name == "cut"
    assert "'cut' ended early" in capsys.readouterr().err
