"""`wandb.sweep` and `wandb.agent`."""

import math
from itertools import islice
from statistics import mean

import pytest

import stepwell
from stepwell_integrations.redirects.wandb import search_space
from stepwell_integrations.redirects.wandb.sweeps import agent, sweep
from tests.frameworks.stored import runs
from tests.redirects.redirected import redirected


def test_agents_try_each_point_of_a_grid_once_and_go_on_after_a_failure():
    done = redirected("""
        import wandb

        def train():
            wandb.init(project="other", config={"a": 0, "fixed": 1})
            wandb.config.update({"a": 0, "late": 2})
            wandb.config.a = 0
            wandb.log({"score": wandb.config.opt["b"] / (wandb.config.a - 2)})

        parameters = {"a": {"min": 1, "max": 3}, "opt": {"parameters": {"b": {"values": [4, 6]}}}}
        metric = {"name": "score", "goal": "maximize"}
        id = wandb.sweep(dict(method="grid", metric=metric, parameters=parameters), project="p")
        wandb.agent(id, train, count=1)
        wandb.agent(f"team/p/{id}", function=train)
        print(id, end="")
    """, WANDB_RUN_ID="shared")  # fmt: skip
    found = [(run.config["a"], run.config["opt"]["b"], run.summary.get("score")) for run in runs()]
    assert found == [(1, 4, -4), (1, 6, -6), (2, 4, None), (2, 6, None), (3, 4, 4), (3, 6, 6)]
    assert [run.status for run in runs()] == ["finished"] * 2 + ["failed"] * 2 + ["finished"] * 2
    labels = {(run.group, run.config["fixed"], run.config["late"]) for run in runs()}
    assert (labels, "ZeroDivisionError" in done.stderr) == ({(done.stdout, 1, 2)}, True)


def test_an_agent_never_passes_for_having_trained(capsys):
    calls = []
    described = {"method": "bayes", "run_cap": 5, "parameters": {"x": {"value": 1}}}
    agent(sweep(described), lambda: calls.append(1))
    assert (len(calls), "random" in capsys.readouterr().err) == (5, True)
    with pytest.raises(stepwell.StepwellError, match="ZeroDivisionError"):
        agent(sweep(described), lambda: calls.append(1) or 1 / 0)
    assert len(calls) == 8
    for arguments in (["made/in/wandb", print], [sweep(described)]):
        with pytest.raises(stepwell.UsageError, match="needs a function"):
            agent(*arguments)
    for method in ("grid", "random"):
        with pytest.raises(stepwell.UsageError, match="'x'"):
            sweep({"method": method, "parameters": {"x": {"distribution": "beta"}}})


@pytest.mark.parametrize(
    ("parameter", "kind", "expected"),
    [
        ({"min": 1, "max": 4}, int, 2.5),
        ({"min": "1e-4", "max": 1}, float, 0.5),
        ({"values": [0, 10], "probabilities": [0.25, 0.75]}, int, 7.5),
        ({"distribution": "log_uniform", "min": 0, "max": 2}, float, (math.e**2 - 1) / 2),
        ({"distribution": "log_uniform_values", "min": 1, "max": 9}, float, 8 / math.log(9)),
        ({"distribution": "q_uniform", "min": 8, "max": 24, "q": 8}, int, 16),
        ({"distribution": "normal", "mu": 5}, float, 5),
    ],
)
def test_random_values_have_their_distributions_mean(parameter, kind, expected):
    values = [each["x"] for each in islice(search_space.samples({"x": parameter}), 10_000)]
    assert ({*map(type, values)}, mean(values)) == ({kind}, pytest.approx(expected, rel=0.05))
