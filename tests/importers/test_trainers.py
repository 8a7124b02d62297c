"""What Lightning, Transformers and MLflow write by themselves."""

import math
import os
from pathlib import Path
from unittest import mock

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

from stepwell import NotFoundError, Project, import_runs
from tests.frameworks import lightning_models, transformers_models
from tests.importers.stored import imported, names, rows, times


@pytest.fixture(autouse=True)
def offline():
    quiet = {"HF_HUB_OFFLINE": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1"}
    with mock.patch.dict(os.environ, quiet):
        yield


def test_lightnings_two_loggers_tell_the_same():
    loggers = [CSVLogger("logs", "csv"), TensorBoardLogger("logs", "events")]
    options = {"max_epochs": 2, "enable_checkpointing": False, **lightning_models.QUIET}
    lightning.Trainer(logger=loggers, **options).fit(lightning_models.Model(0.5, mark=3))
    assert imported("logs").notes == ["Read as tensorboard. For the rest, add --format csv."]
    imported("logs", format="csv")
    assert names() == ["csv/version_0", "events/version_0"]
    project = Project("p")
    for run in project.runs():
        assert run.config == {"lr": 0.5, "mark": 3, "fail_at": -1, "validation_batches": 2}
        points = [project.series(run, key).to_pydict() for key in ("mark_step", "val_epoch")]
        assert [each["step"] for each in points] == [[0, 1, 2, 3], [1, 3]]
        assert [each["value"] for each in points] == [[3] * 4, [3] * 2]


def test_numpy_numbers_and_networks_among_lightnings_hyperparameters():
    logger = CSVLogger("logs")
    numbers = {"lr": np.float64(0.01), "width": np.int32(8), "kind": np.str_("sgd")}
    logger.log_hyperparams({**numbers, "head": torch.nn.Linear(2, 2)})
    logger.log_metrics({"loss": 1.0}, 0)
    logger.save()
    assert imported("logs").notes == []
    assert Project("p").runs()[0].config == {**numbers, "head": "torch.nn.modules.linear.Linear"}


def test_a_trainers_checkpoints_are_one_run():
    trainer = transformers_models.trainer(report_to="none", eval_strategy="steps", eval_steps=2)
    trainer.train()
    imported("out/checkpoint-2/trainer_state.json")
    assert rows()[-1][0] == 2
    trainer.save_state()
    imported("out")
    (run,) = Project("p").runs()
    assert (run.name, run.config["max_steps"]) == ("out", 4)
    assert run.row_count == len(trainer.state.log_history)
    for key, ours in (("loss", "train/loss"), ("eval_loss", "eval/loss")):
        logged = [
            (entry["step"], entry[key]) for entry in trainer.state.log_history if key in entry
        ]
        assert [(step, row[ours]) for step, row in rows() if ours in row] == logged != []


@pytest.mark.parametrize(("scheme", "store"), [("sqlite:///", "mlflow.db"), ("", "mlruns")])
def test_an_mlflow_store(monkeypatch, scheme, store):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = MlflowClient(f"{scheme}{os.getcwd()}/{store}")
    experiment = client.create_experiment("sweep")

    def start(name, **tags):
        return client.create_run(experiment, 1_000, tags, name).info.run_id

    parent, gone = start("parent", team="vision"), start("gone")
    child = start("child", **{"mlflow.parentRunId": parent})
    config = {"lr": 0.1, "sizes": [1, 2], "bias": True, "name": "sgd", "code": "007"}
    for key, value in config.items():
        client.log_param(parent, key, value)
    for step, value in enumerate([0.5, math.nan, -math.inf]):
        client.log_metric(parent, "loss", value, 2_000 + step, step * 10)
    client.log_metric(parent, "acc", 1, 2_000, 0)
    client.log_metric(parent, "system/cpu", 50, 2_000)
    client.set_terminated(child, "FAILED")
    client.delete_run(gone)
    assert "1 run(s) that were deleted" in imported(".").notes[0]
    assert str(rows()) == str(
        [(0, {"acc": 1.0, "loss": 0.5}), (10, {"loss": math.nan}), (20, {"loss": -math.inf})]
    )
    assert times()[1] == "1970-01-01T00:00:02.001000+00:00"

    client.log_metric(parent, "loss", 0.1, 3_000, 30)
    client.set_terminated(parent)
    assert +imported(store, experiment="sweep").added == {"metrics": 1}
    project = Project("p")
    run = project.run("parent")
    assert (run.id, run.status, run.group, run.tags) == (
        parent,
        "finished",
        "sweep",
        ("team=vision",),
    )
    assert run.config == config
    assert project.keys(run, system=True) == ["cpu"]
    assert (project.run("child").status, project.run("child").parent_id) == ("failed", parent)
    with pytest.raises(NotFoundError, match="sweep"):
        import_runs(store, "p", experiment="other")


def test_an_mlruns_folder_with_nested_keys_a_killed_run_and_a_line_being_written(monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = MlflowClient(f"{os.getcwd()}/mlruns")
    run_id = client.create_run("0", run_name="a").info.run_id
    client.log_param(run_id, "model/depth", 3)
    client.log_metric(run_id, "val/top 1", 0.5, 2_000, 1)
    client.log_metric(run_id, "val/top 1", 0.75, 3_000, 25)
    client.set_terminated(run_id, "KILLED")
    file = Path("mlruns/0", run_id, "metrics/val/top 1")
    file.write_bytes((whole := file.read_bytes())[:-2])
    assert "1 cut-off" in imported("mlruns/0").notes[0]
    file.write_bytes(whole)
    assert +imported(f"mlruns/0/{run_id}").added == {"metrics": 1}
    assert rows("a") == [(1, {"val/top 1": 0.5}), (25, {"val/top 1": 0.75})]
    run = Project("p").run("a")
    assert (run.status, run.group, run.config) == ("stopped", None, {"model/depth": 3})
