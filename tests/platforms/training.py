"""Real training, which scripts/test-platforms runs on the lowest versions that we declare."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import stepwell
from tests.frameworks import lightning_models, transformers_models
from tests.programs import start, wait

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def curve(run, key):
    series = stepwell.Project("p").series(run, key)
    return dict(zip(series["step"].to_pylist(), series["value"].to_pylist(), strict=True))


def test_transformers_crashes_and_resumes(monkeypatch):
    from stepwell_integrations.transformers import StepwellCallback

    # Or a new PyTorch would refuse the checkpoint that an old Transformers has just written.
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    crash = transformers_models.CrashAfter(3)
    with pytest.raises(RuntimeError, match="diverged"):
        transformers_models.trainer(StepwellCallback(project="p"), crash, report_to=[]).train()
    stepwell.finish()
    trainer = transformers_models.trainer(StepwellCallback(project="p"), report_to=[])
    trainer.train(resume_from_checkpoint=True)
    stepwell.finish()
    [run] = stepwell.Project("p").runs()
    losses = {each["step"]: each["loss"] for each in trainer.state.log_history if "loss" in each}
    assert (run.status, len(losses), curve(run, "train/loss")) == ("finished", 4, losses)


def test_transformers_in_two_processes():
    script = """
        from stepwell_integrations.transformers import StepwellCallback
        from tests.frameworks.transformers_models import trainer
        both = trainer(StepwellCallback(project="p"), report_to=[], ddp_backend="gloo")
        assert both.args.world_size == 2
        both.train()
    """
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --local-addr"
    prefix = [*torchrun.split(), "127.0.0.1", "--rdzv-endpoint", "127.0.0.1:0", "--no-python"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"}
    wait(start(script, prefix=[sys.executable, *prefix], env=environment))
    [run] = stepwell.Project("p").runs()
    assert (run.status, list(curve(run, "train/loss"))) == ("finished", [1, 2, 3, 4])


def test_lightning_logs_and_resumes():
    from lightning.pytorch import Trainer

    from stepwell_integrations.lightning import StepwellCallback, StepwellLogger

    checkpoint = None
    for epochs in (1, 2):
        logger = StepwellLogger(project="p", log_model=True)
        options = {"logger": logger, "callbacks": [StepwellCallback()], **lightning_models.QUIET}
        trainer = Trainer(max_epochs=epochs, **options)
        trainer.fit(lightning_models.Model(mark=epochs), ckpt_path=checkpoint)
        checkpoint = trainer.checkpoint_callback.best_model_path
        stepwell.finish()
    [run] = stepwell.Project("p").runs()
    assert (run.status, run.config["lr"]) == ("finished", 0.1)
    assert list(curve(run, "mark_step").values()) == [1, 1, 2, 2]
    assert stepwell.Project("p").artifacts()


def test_media_codecs(folder):
    with stepwell.init("p") as run:
        run.log({"video": stepwell.Video(np.zeros((2, 3, 8, 8), np.uint8))})
        run.log({"audio": stepwell.Audio(np.zeros(800), sample_rate=8000, format="flac")})
    assert {file.suffix for file in (folder / "media").rglob("*.*")} >= {".mp4", ".flac"}


def test_publishing_and_pulling(monkeypatch):
    from tests.hub.fake_hub import TOKEN, FakeHub
    from tests.programs import cli

    with stepwell.init("source", "r") as run:
        run.log({"loss": 0.5})
    hub = FakeHub()
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    try:
        cli("sync", "-p", "source", "--dataset-id", "me/runs")
        cli("import", "hf://datasets/me/runs", "-p", "p")
    finally:
        hub.close()
    assert hub.repos["dataset", "me/runs"].visibility == "private"
    assert curve("r", "loss") == {0: 0.5}
    assert "Cannot reach" in cli("sync", "-p", "source", "--dataset-id", "me/runs", status=1).stderr
