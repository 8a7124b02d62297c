import argparse
import csv
import os
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import lightning
import pytest
import torch

import stepwell
from stepwell.testing import RecordingPlugin
from tests.frameworks.lightning_models import QUIET
from tests.frameworks.stored import only_run, points, runs, steps

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_logger_alone_stores_what_the_csv_logger_does(both):
    reference = both.pl.loggers.CSVLogger("csv")
    monitor = both.pl.callbacks.LearningRateMonitor("step")
    trainer = both.trainer([both.Logger("p", "a"), reference], [monitor], plain=True)
    trainer.fit(both.Model(lr=0.25))
    trainer.test(both.Model(lr=0.25), verbose=False)

    run = only_run()
    assert (run.name, run.status, run.config["lr"]) == ("a", "finished", 0.25)
    rows = list(csv.DictReader(Path(reference.log_dir, "metrics.csv").read_text().splitlines()))
    keys = set(rows[0]) - {"step"}
    assert keys == set(stepwell.Project("p").keys()) >= {"val_step", "test_epoch", "lr-SGD"}
    for key in keys:
        assert points(run, key) == [(int(r["step"]), float(r[key])) for r in rows if r[key]]


def test_plugins_see_the_rows_of_every_stage(one):
    seen = RecordingPlugin()
    trainer = one.trainer(one.Logger("p", plugins=[seen]))
    trainer.fit(one.Model())
    trainer.test(one.Model(), ckpt_path="best", verbose=False)
    assert len(seen.rows) == only_run().row_count
    assert steps(only_run(), "mark_step") == [0, 1, 2, 3]


def test_throughput_counts_samples_and_leaves_out_validation(one):
    class Slow(one.Model):
        def on_train_batch_start(self, *arguments):
            time.sleep(0.02)

        def on_validation_start(self):
            time.sleep(0.5)

    one.trainer(accumulate_grad_batches=2, num_sanity_val_steps=0).fit(Slow())
    batches = points(only_run(), "throughput/batches_per_sec")
    samples = points(only_run(), "throughput/samples_per_sec")
    assert [step for step, _ in batches] == steps(only_run(), "mark_step") == [0, 1]
    assert 4 < batches[1][1] < 50
    assert samples[1][1] == pytest.approx(4 * batches[1][1])


@pytest.mark.parametrize(
    ("trainer_root", "save_dir", "root"), [(None, None, "."), ("a", None, "a"), ("a", "b", "b")]
)
def test_checkpoints_land_under_the_chosen_root(both, trainer_root, save_dir, root):
    logger = both.Logger("p", save_dir=save_dir, id="../x")
    trainer = both.trainer(logger, default_root_dir=trainer_root, max_epochs=1)
    trainer.fit(both.Model())
    home = Path(root, "p", "_._x")
    assert list(Path().rglob("*.ckpt")) == [home / "checkpoints" / "epoch=0-step=2.ckpt"]
    assert Path(trainer.log_dir).resolve() == home.resolve()


def test_the_users_run_is_used_and_left_open(one):
    run = stepwell.init("p", "mine")
    with pytest.raises(RuntimeError):
        one.trainer(one.Logger()).fit(one.Model(fail_at=2))
    one.trainer(one.Logger("other")).fit(one.Model())
    assert stepwell.run is run
    run.finish()
    assert (only_run().status, steps(only_run(), "mark_step")) == ("finished", [0, 1])
    assert only_run("other").status == "finished"


def test_the_callback_alone_brings_a_logger(both):
    both.trainer(False, [both.Callback(project="p", name="a")], plain=True).fit(both.Model())
    assert steps("a", "mark_step") == [0, 1, 2, 3]


def test_attach_installs_the_pieces_once(both):
    trainer = both.trainer(both.pl.loggers.CSVLogger("csv"), plain=True)
    with stepwell.init("p") as run:
        assert stepwell.attach(trainer) is stepwell.attach(trainer)
        trainer.fit(both.Model())
    assert steps(run.id, "mark_step") == steps(run.id, "throughput/batches_per_sec") == [0, 1, 2, 3]
    assert "csv" in Path(trainer.checkpoint_callback.dirpath).parts


def test_nothing_starts_a_run_before_it_is_needed(one, folder):
    logger = one.Logger("p", webhook_url="http://127.0.0.1/secret-path")
    assert (logger.name, len(logger.version), bool(logger.experiment)) == ("p", 32, True)
    assert b"secret-path" not in pickle.dumps(logger)
    assert pickle.loads(pickle.dumps(logger)).version == logger.version
    logger.finalize("failed")
    one.trainer(logger, fast_dev_run=True).fit(one.Model())
    assert not folder.exists()


def test_a_tuner_leaves_one_clean_run(one):
    trainer, model = one.trainer(), one.Model()
    one.pl.tuner.Tuner(trainer).lr_find(model, num_training=3, update_attr=False)
    trainer.fit(model)
    run = only_run()
    assert (run.parent_id, steps(run, "mark_step")) == (None, [0, 1, 2, 3])


def test_a_fault_in_the_adapter_does_not_stop_training(one, capsys):
    class Odd(one.Model):
        def on_after_batch_transfer(self, batch, index):
            return SimpleNamespace(shape="odd", rows=batch)

        def training_step(self, batch, batch_idx):
            return self.layer(batch.rows).sum()

    trainer = one.trainer(limit_val_batches=0)
    trainer.fit(Odd())
    assert trainer.global_step == 4
    assert capsys.readouterr().err.count("Training carries on") == 1


def test_fabric(both):
    logger = both.Logger("p")
    fabric = lightning.Fabric(accelerator="cpu", loggers=logger)
    logger.log_hyperparams(argparse.Namespace(lr=0.5))
    fabric.log("loss", torch.tensor(2.0))
    fabric.log_dict({"loss": 1.0}, step=7)
    logger.experiment.summary["best"] = 1
    logger.finalize("success")
    run = only_run()
    assert points(run, "loss") == [(0, 2.0), (7, 1.0)]
    assert (run.config, run.summary["best"]) == ({"lr": 0.5}, 1)


def test_the_cli_runs_twice_and_resumes(both, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py"])
    cli, module = import_module(f"{both.pl.__name__}.cli"), both.Logger.__module__
    command = [
        "fit",
        f"--trainer.logger={module}.StepwellLogger",
        "--trainer.logger.project=p",
        f"--trainer.callbacks+={module}.StepwellCallback",
        "--trainer.max_epochs=1",
        "--seed_everything=0",
    ]
    for _ in range(2):
        last = cli.LightningCLI(both.Model, args=command, trainer_defaults=QUIET)
    for run in runs():
        assert sorted(os.listdir(Path("p", run.id))) == ["checkpoints", "config.yaml"]
    checkpoint = last.trainer.checkpoint_callback.best_model_path
    command += [f"--ckpt_path={checkpoint}", "--trainer.max_epochs=2"]
    cli.LightningCLI(both.Model, args=command, trainer_defaults=QUIET)
    assert [steps(run, "mark_step") for run in runs()] == [[0, 1], [0, 1, 2, 3]]
