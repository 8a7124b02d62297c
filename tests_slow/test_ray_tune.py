from tests.frameworks.stored import points, runs
from tests.programs import python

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
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    settings = tune.RunConfig("search", os.getcwd(), callbacks=[StepwellCallback("p")], verbose=0)
    tune.Tuner(train, param_space={"x": tune.grid_search([1, 3])}, run_config=settings).fit()
"""


def test_each_trial_is_a_run_of_the_experiments_group(tmp_path, monkeypatch):
    # Without this file, Ray asks the clouds' metadata servers where it is, even with no statistics.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    monkeypatch.setenv("HOME", str(tmp_path))
    python(SCRIPT)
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
