import optuna
import pytest

import stepwell
from stepwell_integrations.optuna import tracked
from tests.frameworks.stored import points, runs


def objective(trial):
    x = trial.suggest_float("x", 0, 10)
    trial.suggest_categorical("kind", ["a"])
    stepwell.log({"own": x}, step=0)
    for step in (1, 2):
        trial.report(x * step, step)
        if x == 2:
            raise optuna.TrialPruned
    return {3: float("nan")}.get(x, x * 3 + 0 / (x - 4))


@pytest.mark.parametrize("threads", [1, 3])
def test_each_trial_is_a_run_that_ends_as_it_did(threads):
    study = optuna.create_study(study_name="s", direction="maximize")
    for x in (1, 2, 3, 4, 5):
        study.enqueue_trial({"x": x})
    study.optimize(tracked(objective, "p"), n_trials=5, n_jobs=threads, catch=ZeroDivisionError)
    stored = {run.config["x"]: run for run in runs()}
    endings = {x: run.status for x, run in stored.items()}
    assert endings == {1: "finished", 2: "stopped", 3: "failed", 4: "failed", 5: "finished"}
    for trial in study.trials:
        run = stored[trial.params["x"]]
        assert (run.name, run.group, run.config) == (f"s-{trial.number}", "s", trial.params)
        assert points(run, "value") == list(trial.intermediate_values.items())
        assert run.summary["own"] == trial.params["x"]
    assert stored[5].summary["value"] == study.best_value == 15
    assert stepwell.Project("p").top("value")[0].runs[0].name == f"s-{study.best_trial.number}"


def test_several_objectives_have_a_key_each():
    study = optuna.create_study(directions=["minimize", "maximize"])
    study.optimize(tracked(lambda trial: (1, 2), "p", metric=["size", "score"]), n_trials=1)
    assert runs()[0].summary == {"size": 1, "score": 2}
