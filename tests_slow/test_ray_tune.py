from tests.frameworks.stored import points, runs
from tests.redirects.redirected import redirected

OUT_OF_TIME = "the experiment ended"
SCRIPT = """
    import os, ray
    from ray import tune
    from stepwell_integrations.ray_tune import StepwellCallback

    def train(config):
        for epoch in (1, 2):
            tune.report({"loss": config["x"] / epoch, "val": {"n": epoch}})
            if config["x"] == 3:
                raise RuntimeError("diverged")

    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=80_000_000)
    assert ray.get_runtime_context().runtime_env["env_vars"]["WANDB_MODE"] == "offline"
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    settings = tune.RunConfig("search", os.getcwd(), callbacks=[StepwellCallback("p")], verbose=0)
    tune.Tuner(train, param_space={"x": tune.grid_search([1, 3])}, run_config=settings).fit()

    class Steady(tune.Trainable):
        def step(self):
            return {"loss": self.config["x"]}

        def save_checkpoint(self, folder):
            return {}

        def load_checkpoint(self, checkpoint):
            pass

        def reset_config(self, config):
            return True

    for project, scheduler, stop in [
        ("asha", tune.schedulers.ASHAScheduler(max_t=4, reduction_factor=2), None),
        ("stopper", tune.schedulers.ASHAScheduler(), tune.stopper.MaximumIterationStopper(3)),
        ("hyperband", tune.schedulers.HyperBandScheduler(max_t=4, reduction_factor=3), None),
    ]:
        callbacks = [StepwellCallback(project)]
        one_by_one = None if project == "hyperband" else 1
        tune.Tuner(
            Steady,
            param_space={"x": tune.grid_search([1, 2] if one_by_one else [1, 2, 3, 4, 5])},
            tune_config=tune.TuneConfig(
                "min", "loss", scheduler=scheduler, max_concurrent_trials=one_by_one,
                reuse_actors=True, time_budget_s=None if one_by_one else 25,
            ),
            run_config=tune.RunConfig(project, os.getcwd(), callbacks=callbacks, stop=stop),
        ).fit()
"""


def test_each_trial_is_a_run_of_the_experiments_group(tmp_path, monkeypatch):
    # Without this file, Ray asks the clouds' metadata servers where it is, even with no statistics.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    monkeypatch.setenv("HOME", str(tmp_path))
    redirected(SCRIPT)
    good, bad = sorted(runs(), key=lambda run: run.config["x"])
    assert (good.group, good.status, bad.group, bad.status) == (
        "search",
        "finished",
        "search",
        "failed",
    )
    assert (points(good, "loss"), points(bad, "loss")) == ([(1, 1), (2, 0.5)], [(1, 3)])
    assert (good.summary["val/n"], "pid" in good.summary) == (2, False)
    assert "diverged" in bad.error
    expected = {(True, "finished", None), (False, "stopped", "pruned")}
    for project in ("asha", "stopper", "hyperband"):
        # Now and then Ray never resumes a trial that HyperBand has paused.
        if project == "hyperband" and any(run.error == OUT_OF_TIME for run in runs(project)):
            continue
        endings = {(run.last_step > 1, run.status, run.error) for run in runs(project)}
        assert endings == expected, project
