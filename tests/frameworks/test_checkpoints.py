import os
import shutil
from pathlib import Path

import optuna
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins import AsyncCheckpointIO

import stepwell
from stepwell_integrations import lightning, transformers
from tests.artifacts.files import blob_names, read_tree
from tests.frameworks import transformers_models
from tests.frameworks.lightning_models import QUIET, Model
from tests.frameworks.stored import only_run, runs
from tests.servers import serve

pytestmark = pytest.mark.filterwarnings("ignore")

SCORES = [5.0, 1.0, 4.0, 3.0, 2.0, 6.0, 0.5]


def versions(field):
    """One field of each version's metadata, and of the version that each alias names."""
    [artifact] = stepwell.Project("p").artifacts()
    found = [(each["metadata"].get(field), each["aliases"]) for each in artifact["versions"]]
    return [value for value, _ in found], {a: value for value, names in found for a in names}


def downloaded(spec):
    return Path(stepwell.Project("p").artifact(spec).download())


class Scored(Model):
    def validation_step(self, batch, batch_idx):
        self.log("score", SCORES[self.current_epoch])


def fit(*savers, epochs=6, log_model=True, ckpt_path=None, name="model", model=None, **options):
    callback = lightning.StepwellCallback("p", log_model=log_model, checkpoint_name=name)
    callbacks = [callback, *savers]
    trainer = Trainer(callbacks=callbacks, max_epochs=epochs, logger=False, **QUIET, **options)
    trainer.fit(model or Scored(), ckpt_path=ckpt_path)


def top(k, **options):
    return ModelCheckpoint("saved", monitor="score", save_top_k=k, **options)


@pytest.mark.parametrize(
    ("log_model", "k", "save_last", "epochs", "latest"),
    [
        (True, 2, False, [1, 4], 4),
        (True, 1, True, [1], 1),
        (True, 2, "link", [1, 4], 4),
        ("all", 2, False, [0, 1, 2, 3, 4], 4),
    ],
)
def test_lightning_under_top_k(folder, log_model, k, save_last, epochs, latest):
    fit(saver := top(k, save_last=save_last), log_model=log_model)
    assert versions("epoch") == (epochs, {"best": 1, "latest": latest})
    assert versions("score")[1]["best"] == 1.0
    best = downloaded("model:best") / "model.ckpt"
    assert best.read_bytes() == Path(saver.best_model_path).read_bytes()
    assert len(blob_names(folder)) == len(epochs)


def test_lightning_keeps_the_same_checkpoints_on_its_server(folder, tmp_path, monkeypatch):
    with serve(tmp_path / "served") as server:
        monkeypatch.setenv("STEPWELL_SERVER_URL", server.url)
        fit(top(2))
        stepwell.finish()
    assert blob_names(tmp_path / "served") == blob_names(folder)
    monkeypatch.setenv("STEPWELL_DIR", str(tmp_path / "served"))
    assert versions("epoch") == ([1, 4], {"best": 1, "latest": 4})


def test_lightning_stores_the_last_file_only_when_it_is_the_only_copy():
    class ScoredInTraining(Model):
        def training_step(self, batch, batch_idx):
            self.log("score", SCORES[self.global_step])
            return super().training_step(batch, batch_idx)

    saver = top(2, save_last=True, every_n_train_steps=1)
    fit(saver, epochs=3, model=ScoredInTraining(validation_batches=0))
    assert versions("step") == ([2, 5, 6], {"best": 2, "latest": 6})
    assert versions("score")[0] == [1.0, 2.0, None]
    last = downloaded("model:latest") / "model.ckpt"
    assert last.read_bytes() == Path("saved/last.ckpt").read_bytes()


def test_lightning_with_several_savers_and_a_file_that_is_overwritten():
    every_epoch = ModelCheckpoint("saved", "newest", enable_version_counter=False)
    fit(every_epoch, top(1), ModelCheckpoint("worst", monitor="score", mode="max"))
    paths, aliases = versions("checkpoint")
    assert sorted(paths) == sorted(map(os.path.abspath, Path().glob("[sw]*/*.ckpt")))
    assert aliases["best"].endswith("saved/epoch=1-step=4.ckpt")
    assert torch.load(downloaded("model:latest") / "model.ckpt")["epoch"] == 5


def test_lightning_without_a_monitor_has_no_best_and_is_named_after_the_run():
    fit(epochs=3, name=None)
    assert versions("epoch") == ([2], {"latest": 2})
    assert stepwell.Project("p").artifacts()[0]["name"] == f"model-{only_run().id}"


def test_lightning_prunes_earlier_attempts_but_not_what_a_run_used():
    fit(saver := top(2), epochs=3)
    with stepwell.init("p") as run:
        run.use_artifact("model:latest")
    fit(top(2), epochs=7, ckpt_path=saver.kth_best_model_path)
    assert versions("epoch") == ([1, 2, 6], {"best": 6, "latest": 6})
    fit(epochs=1, name="other", log_model=False)
    assert len(stepwell.Project("p").artifacts()) == 1


def test_lightning_resumed_on_an_empty_disk_keeps_the_stored_checkpoints():
    fit(top(2), epochs=3)
    shutil.rmtree("saved")
    fit(top(2), epochs=4, ckpt_path=downloaded("model:latest") / "model.ckpt")
    assert versions("epoch") == ([1, 2, 3], {"best": 1, "latest": 3})


def test_lightning_best_goes_back_with_the_checkpoint():
    fit(top(-1), epochs=7)
    fit(top(-1), epochs=4, ckpt_path="saved/epoch=2-step=6.ckpt")
    assert versions("epoch")[1] == {"best": 1, "latest": 3}


def test_lightning_saving_in_the_background():
    fit(saver := top(-1), epochs=3, plugins=[AsyncCheckpointIO()])
    assert versions("epoch") == ([0, 1, 2], {"best": 1, "latest": 2})
    best = downloaded("model:best") / "model.ckpt"
    assert best.read_bytes() == Path(saver.best_model_path).read_bytes()


def test_lightning_saving_elsewhere_records_a_reference():
    fit(ModelCheckpoint("memory://saved", "one"), epochs=1)
    artifact = stepwell.Project("p").artifact("model")
    assert artifact.get_entry_uri("model.ckpt") == "memory://saved/one.ckpt"


def test_a_refused_checkpoint_does_not_stop_training(capsys):
    with stepwell.init("p") as run:
        run.log_artifact(__file__, "model", "code")
    fit(epochs=2)
    assert [run.status for run in runs()] == ["finished"] * 2
    assert "has the type 'code'" in capsys.readouterr().err
    with pytest.raises(stepwell.UsageError, match="log_model is"):
        lightning.StepwellLogger(log_model="best")


def scored_trainer(log_model=True, **settings):
    callback = transformers.StepwellCallback("p", log_model=log_model, checkpoint_name="model")
    evaluated = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "max_steps": 5}
    goal = {"metric_for_best_model": "score", "greater_is_better": False}
    trainer = transformers_models.trainer(callback, **evaluated | goal | settings)
    trainer.compute_metrics = lambda _: {"score": SCORES[trainer.state.global_step - 1]}
    return trainer


@pytest.mark.parametrize(
    ("log_model", "limit", "steps"),
    [(True, 1, [2, 5]), (True, 3, [2, 4, 5]), ("all", 1, range(1, 6))],
)
def test_transformers_under_a_limit(log_model, limit, steps):
    scored_trainer(log_model, save_total_limit=limit, load_best_model_at_end=True).train()
    assert versions("step") == (list(steps), {"best": 2, "latest": 5})
    assert read_tree(downloaded("model:best")) == read_tree("out/checkpoint-2")


def test_transformers_resumes_from_an_artifact_and_prunes_the_earlier_attempt():
    scored_trainer(save_total_limit=2).train()
    resumed = scored_trainer(save_total_limit=2, max_steps=7)
    resumed.train(resume_from_checkpoint=str(downloaded("model:latest")))
    kept = sorted(int(name.split("-")[1]) for name in os.listdir("out"))
    assert versions("step") == (kept, {"best": 7, "latest": 7})
    assert only_run().last_step == 7


def test_transformers_logs_each_trials_own_checkpoint():
    optuna.logging.disable_default_handler()
    source = {"model_init": lambda trial: transformers_models.model()}
    callback = transformers.StepwellCallback("p", log_model=True)
    transformers_models.trainer(callback, source=source, max_steps=2).hyperparameter_search(
        lambda trial: {"learning_rate": trial.suggest_float("learning_rate", 0.1, 0.2)},
        n_trials=2,
        backend="optuna",
    )
    for number, run in enumerate(runs()):
        stored = read_tree(downloaded(f"model-{run.id}"))
        assert stored == read_tree(f"out/run-{number}/checkpoint-2")
    assert number == 1


@pytest.mark.parametrize(("mode", "best"), [("min", 1), ("max", 5)])
def test_best_of_a_shared_name_is_the_best_of_all_runs(mode, best):
    class Trial(Model):
        def validation_step(self, batch, batch_idx):
            self.log("score", self.mark + self.current_epoch)

    for mark in (2, 1, 4, 3):
        saver = ModelCheckpoint(f"trial-{mark}", monitor="score", mode=mode)
        fit(saver, epochs=2, model=Trial(mark=mark))
    assert versions("score")[1]["best"] == best


def test_transformers_leaves_best_with_a_better_run():
    scored_trainer(max_steps=2).train()
    scored_trainer(max_steps=1, output_dir="worse").train()
    assert versions("score")[1] == {"best": 1.0, "latest": 5.0}
