"""The frameworks' own W&B and Trackio loggers, redirected. One process: they import slowly."""

from pathlib import Path

import stepwell
from tests.frameworks.stored import only_run, points, steps
from tests.redirects.redirected import redirected

SCRIPT = f"""
    import os, pickle, sys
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
"""


def test_lightning_transformers_and_accelerate():
    done = redirected(SCRIPT, "wandb", "trackio")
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
