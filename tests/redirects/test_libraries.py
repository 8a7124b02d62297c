"""The frameworks' own W&B and Trackio loggers, redirected. One process: they import slowly."""

from pathlib import Path

import stepwell
from tests.frameworks.stored import only_run, points, runs, steps
from tests.redirects.redirected import redirected

SCRIPT = f"""
    import inspect, os, pickle, sys
    from concurrent.futures import ThreadPoolExecutor
    sys.path.insert(0, {str(Path(__file__).parents[2])!r})
    import accelerate, lightning, wandb
    from lightning.pytorch.loggers import WandbLogger
    from tests.frameworks import lightning_models, transformers_models

    logger = WandbLogger(project="lightning", name="base", log_model="all")
    trainer = lightning.Trainer(logger=logger, max_epochs=2, **lightning_models.QUIET)
    trainer.fit(lightning_models.Model(lr=0.25))
    pickle.loads(pickle.dumps(logger)).log_metrics(dict(copy=1))  # as for a spawned worker
    logger.log_text("words", columns=["a"], data=[["b"]])
    logger.download_artifact(f"model-{{logger.version}}:latest", "model")
    wandb.finish()

    os.environ.update(WANDB_PROJECT="transformers", WANDB_LOG_MODEL="checkpoint")
    transformers_models.trainer(report_to="wandb", run_name="out/try 1").train()
    wandb.finish()
    transformers_models.trainer(report_to="trackio", project="trackio").train()

    for name in ("wandb", "trackio"):
        accelerator = accelerate.Accelerator(log_with=name, cpu=True)
        accelerator.init_trackers(f"accelerate-{{name}}", config=dict(lr=0.5))
        accelerator.log(dict(loss=0.25), step=7)
        accelerator.end_training()

    from stepwell_integrations import accelerate as _, lightning as ours, transformers as adapter
    loggers = [ours.StepwellLogger(), WandbLogger(project="both-lightning")]
    trainer = lightning.Trainer(logger=loggers, max_epochs=2, **lightning_models.QUIET)
    trainer.fit(lightning_models.Model())
    wandb.finish()
    os.environ.update(WANDB_PROJECT="both-transformers", WANDB_LOG_MODEL="false")
    transformers_models.trainer(adapter.StepwellCallback(), report_to="wandb").train()
    wandb.finish()
    accelerator = accelerate.Accelerator(log_with=["wandb", "stepwell"], cpu=True)
    accelerator.init_trackers("both-accelerate")
    accelerator.log(dict(loss=0.25))
    accelerator.end_training()
    with wandb.init(project="adapter-alone"):
        transformers_models.trainer(adapter.StepwellCallback()).train()

    def crash(message):  # as in a subclass with a `train` of its own, so that only the exit tells
        failing = transformers_models.CrashAfter(2, message)
        trainer = transformers_models.trainer(adapter.StepwellCallback("crashes"), failing)
        inspect.unwrap(type(trainer).train)(trainer)

    ThreadPoolExecutor().submit(crash, "caught").exception()
    crash("uncaught")
"""


def test_lightning_transformers_and_accelerate():
    done = redirected(SCRIPT, "wandb", "trackio", status=1)
    assert "Ignoring" not in done.stderr
    assert "Skipped" not in done.stderr

    run = only_run("lightning")
    assert (run.name, run.status, run.config["lr"]) == ("base", "finished", 0.25)
    assert len(steps(run, "mark_step", "lightning")) == 4
    assert (run.summary["copy"], run.summary["words/_value"]) == (1, [{"a": "b"}])
    assert stepwell.Project("lightning").artifact(f"model-{run.id}").version == "v1"
    assert Path("model/model.ckpt").is_file()

    for project in ("transformers", "trackio"):
        run = only_run(project)
        assert (run.status, run.config["max_steps"]) == ("finished", 4)
        assert [value for _, value in points(run, "train/global_step", project)][:4] == [1, 2, 3, 4]
        assert len(steps(run, "train/loss", project)) == 4
    for alias in ("checkpoint_global_step_2", "final_model"):
        version = stepwell.Project("transformers").artifact(f"model-out-try-1:{alias}")
        assert "model.safetensors" in [entry["path"] for entry in version.manifest]

    for project in ("accelerate-wandb", "accelerate-trackio"):
        run = only_run(project)
        assert (run.config, points(run, "loss", project)) == ({"lr": 0.5}, [(7, 0.25)])

    assert done.stderr.count("so the adapter does not") == 3
    for project, key, count in [
        ("both-lightning", "mark_step", 4),
        ("both-transformers", "train/loss", 4),
        ("both-accelerate", "loss", 1),
        ("adapter-alone", "train/loss", 4),
    ]:
        assert len(steps(only_run(project), key, project)) == count

    caught, uncaught = runs("crashes")
    assert (caught.status, uncaught.status) == ("failed", "failed")
    assert ("RuntimeError: uncaught" in uncaught.error, "uncaught" in caught.error) == (True, False)
