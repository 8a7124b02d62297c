"""Unedited programs, with the real `wandb` package installed."""

from pathlib import Path

import pytest

import stepwell
from tests.frameworks.stored import only_run, points, steps
from tests.programs import python
from tests.redirects.redirected import redirected


def test_stable_baselines3():
    done = redirected("""
        import wandb
        from stable_baselines3 import PPO
        from wandb.integration.sb3 import WandbCallback

        run = wandb.init(project="p", sync_tensorboard=True, config={"n_steps": "mine"})
        model = PPO("MlpPolicy", "CartPole-v1", n_steps=128, n_epochs=1, tensorboard_log="board")
        model.learn(384, callback=WandbCallback(model_save_path="models"))
        print(sum(each["r"] for each in model.ep_info_buffer) / len(model.ep_info_buffer))
        run.finish()
    """)
    run = only_run()
    assert steps(run, "rollout/ep_rew_mean") == [128, 256, 384]
    assert run.summary["rollout/ep_rew_mean"] == pytest.approx(float(done.stdout))
    assert (run.config["algo"], run.config["n_steps"], run.config["gamma"]) == ("PPO", "mine", 0.99)
    stepwell.restore("model.zip", f"p/{run.id}", root="back").close()
    assert Path("back/model.zip").read_bytes() == Path("models/model.zip").read_bytes()
    assert not Path("wandb").exists()


def test_lightgbm_and_xgboost_after_the_real_client_was_imported():
    done = python("""
        import lightgbm, numpy, wandb, xgboost
        from wandb.integration.lightgbm import log_summary, wandb_callback
        from wandb.integration.xgboost import WandbCallback
        import stepwell

        stepwell.redirect("wandb")
        x = numpy.random.default_rng(0).random((200, 3))
        with wandb.init(project="light"):
            data, seen = lightgbm.Dataset(x, x[:, 0]), {}
            callbacks = [wandb_callback(), lightgbm.record_evaluation(seen)]
            model = lightgbm.train({"verbose": -1}, data, 3, [data], callbacks=callbacks)
            log_summary(model, save_model_checkpoint=True)
            print([float(value) for value in seen["training"]["l2"]])
        with wandb.init(project="cv"):
            lightgbm.cv({"verbose": -1}, data, 2, stratified=False, callbacks=[wandb_callback()])
        with wandb.init(project="xg"):
            data, seen = xgboost.DMatrix(x, x[:, 0]), {}
            options = {"evals": [(data, "train")], "evals_result": seen, "verbose_eval": False}
            xgboost.train({}, data, 3, callbacks=[WandbCallback(log_model=True)], **options)
            print(seen["train"]["rmse"])
    """)
    printed = done.stdout.splitlines()
    for project, key, line in [("light", "training_l2", 0), ("xg", "train-rmse", 1)]:
        run = only_run(project)
        assert str([value for _, value in points(run, key, project)]) == printed[line]
        assert run.summary["Feature Importance/_value"][0]["Importance"] > 0
        assert len(stepwell.Project(project).artifacts()) == 1
    assert steps(only_run("cv"), "valid_l2-stdv", "cv") == [0, 1]
    assert not Path("wandb").exists()


def test_tensorboardx_tells_a_crash_from_a_finish():
    script = """
        from tensorboardX import SummaryWriter
        writer = SummaryWriter("runs/a")
        writer.add_scalar("x", 0.1, 5)
        writer.add_scalars("pair", {"a": 1}, 6)
        writer.add_hparams({"lr": 0.5}, {"score": 1})
        1 / 0
    """
    redirected(script, "tensorboard", status=1, STEPWELL_PROJECT="p")
    run = only_run()
    assert (run.name, run.status, run.config) == ("runs/a", "failed", {"lr": 0.5})
    assert (points(run, "x"), points(run, "pair/a")) == ([(5, 0.1)], [(6, 1)])


def test_lightnings_spawned_workers_log_to_one_run():
    redirected(f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        import lightning
        from lightning.pytorch.loggers import WandbLogger
        from tests.frameworks.lightning_models import QUIET, Model

        if __name__ == "__main__":
            options = dict(QUIET, devices=2, strategy="ddp_spawn", max_epochs=2)
            logger = WandbLogger(project="p", log_model=True)
            lightning.Trainer(logger=logger, **options).fit(Model())
    """)
    run = only_run()
    assert (run.status, run.config["lr"], len(steps(run, "mark_step"))) == ("finished", 0.1, 2)
    assert stepwell.Project("p").artifact(f"model-{run.id}").version == "v0"
