import argparse
import csv
import os
import pickle
import signal
import sys
import time
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import lightning
import optuna
import pytest
import torch

import stepwell
from stepwell.testing import RecordingPlugin
from tests.frameworks.lightning_models import QUIET, Model, StandaloneModel
from tests.frameworks.stored import alerts, only_run, points, runs, steps

pytestmark = pytest.mark.filterwarnings("ignore")


def package(name):
    adapter = import_module(f"stepwell_integrations.{name}")
    pl = import_module("lightning.pytorch" if name == "lightning" else name)

    def trainer(logger=None, callbacks=(), plain=False, **options):
        logger = adapter.StepwellLogger("p") if logger is None else logger
        callbacks = [*callbacks, *([] if plain else [adapter.StepwellCallback()])]
        options = {**QUIET, "max_epochs": 2, **options}
        return pl.Trainer(logger=logger, callbacks=callbacks, **options)

    return SimpleNamespace(
        pl=pl,
        trainer=trainer,
        Logger=adapter.StepwellLogger,
        Callback=adapter.StepwellCallback,
        Model=Model if name == "lightning" else StandaloneModel,
    )


@pytest.fixture(params=["lightning", "pytorch_lightning"])
def both(request):
    return package(request.param)


@pytest.fixture
def one():
    return package("lightning")


def first_epoch_checkpoint(kit, logger=None, model=None, epochs=2, **options):
    """Train for some epochs, and return the checkpoint from the first."""
    saver = kit.pl.callbacks.ModelCheckpoint(filename="{epoch}", save_top_k=-1, **options)
    kit.trainer(logger, [saver], max_epochs=epochs).fit(model or kit.Model())
    return Path(saver.dirpath, "epoch=0.ckpt")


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


def test_each_fold_has_a_run_and_one_failure_does_not_spread(one):
    for fold in range(2):
        one.trainer(one.Logger("p", f"fold-{fold}")).fit(one.Model(mark=fold))
    with pytest.raises(RuntimeError):
        one.trainer(one.Logger("p", "fold-2"), plain=True).fit(one.Model(mark=2, fail_at=1))
    found = [(run.name, run.status, run.summary["mark_step"]) for run in runs()]
    assert found == [("fold-0", "finished", 0), ("fold-1", "finished", 1), ("fold-2", "failed", 2)]
    assert "diverged" in runs()[2].error


def test_an_exception_fails_the_run_and_raises_one_alert(both):
    with pytest.raises(RuntimeError):
        both.trainer().fit(both.Model(fail_at=3))
    run, [alert] = only_run(), alerts()
    assert (run.status, alert.level) == ("failed", "error")
    assert alert.text == "RuntimeError: diverged with api_key=<redacted>"
    assert steps(run, "mark_step") == [0, 1, 2]


def signalled(kit, *numbers, **options):
    class Signalled(kit.Model):
        def on_train_batch_end(self, *arguments):
            for number in numbers:
                signal.raise_signal(number)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(SystemExit):
            kit.trainer(**options).fit(Signalled())
    finally:
        signal.signal(signal.SIGINT, handler)


def test_ctrl_c_fails_the_run(one):
    signalled(one, signal.SIGINT)
    assert (only_run().status, alerts()[0].title) == ("failed", "Stopped by KeyboardInterrupt")


@pytest.mark.parametrize("plain", [False, True])
def test_sigterm_stops_the_run(both, plain):
    signalled(both, signal.SIGTERM, plain=plain)
    assert (only_run().status, only_run().error, alerts()) == ("stopped", "pre-empted", [])


def test_a_requeued_job_is_stopped_and_then_goes_on(one, monkeypatch):
    Path("scontrol").write_text("#!/bin/sh\n")
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_LOCALID", "0")
    signalled(one, signal.SIGUSR1, signal.SIGTERM)
    assert (only_run().status, only_run().error, alerts()) == ("stopped", "requeued", [])
    one.trainer().fit(one.Model(), ckpt_path="hpc")
    assert [attempt.status for attempt in only_run().attempts] == ["stopped", "finished"]


@pytest.mark.parametrize("way", ["no trainer", "callback", "logger", "own run"])
def test_a_pruned_trial_is_stopped(one, way):
    class Hopeless(one.Model):
        def on_train_epoch_end(self):
            raise optuna.TrialPruned

    def objective(trial):
        with stepwell.init("p") if way in ("no trainer", "own run") else nullcontext():
            if way == "no trainer":
                raise optuna.TrialPruned
            one.trainer(plain=way == "logger").fit(Hopeless())

    optuna.create_study().optimize(objective, n_trials=2)
    assert ([(run.status, run.error) for run in runs()], alerts()) == (
        [("stopped", "pruned")] * 2,
        [],
    )


@pytest.mark.parametrize(
    "options", [{}, {"plain": True}, {"enable_autolog_hparams": False}], ids=str
)
def test_folds_with_one_logger_get_a_run_each(one, options):
    logger = one.Logger("p", "folds")
    for fold in range(3):
        trainer = one.trainer(logger, **options)
        trainer.fit(one.Model(mark=fold))
        trainer.test(one.Model(mark=fold), verbose=False)
        logger.log_metrics({"score": fold})
        assert Path(trainer.checkpoint_callback.best_model_path).parts[-3] == logger.version
    logger.finalize("success")
    assert [run.status for run in runs()] == ["finished"] * 3
    for fold, run in enumerate(runs()):
        assert points(run, "mark_step") == points(run, "val_step") == list(enumerate([fold] * 4))
        assert run.summary["test_epoch"] == run.summary["score"] == fold
        assert run.config.get("mark") == (None if "enable_autolog_hparams" in options else fold)


def test_folds_in_the_users_run_get_curves_of_their_own(one):
    with stepwell.init("p"):
        for fold in range(3):
            one.trainer().fit(one.Model(mark=fold))
    for fold, key in enumerate(["mark_step", "fit2/mark_step", "fit3/mark_step"]):
        assert points(only_run(), key) == list(enumerate([fold] * 4))


def test_fitting_further_stays_in_the_run(one):
    trainer = one.trainer(max_epochs=1)
    trainer.fit(one.Model())
    trainer.fit_loop.max_epochs = 2
    trainer.fit(one.Model(mark=2))
    assert points(only_run(), "mark_step") == list(enumerate([1, 1, 2, 2]))


def test_later_evaluations_replace_no_point(one):
    trainer = one.trainer(max_steps=3, max_epochs=None, val_check_interval=1)
    trainer.fit(one.Model())
    before = points(only_run(), "val_epoch")
    assert before == [(0, 1), (1, 1), (2, 1)]
    trainer.validate(one.Model(mark=2), verbose=False)
    one.trainer(trainer.logger).validate(one.Model(mark=3), verbose=False)
    one.trainer(one.Logger("p", id=only_run().id)).validate(one.Model(mark=4), verbose=False)
    for mark in (5, 6):
        trainer.test(one.Model(mark=mark), verbose=False)
    assert sorted(points(only_run(), "val_epoch")) == sorted([*before, (3, 2), (0, 3), (0, 4)])
    assert points(only_run(), "test_epoch") == [(3, 5), (3, 6)]


@pytest.mark.parametrize("finalizes", [False, True])
def test_folds_under_fabric_get_a_run_each(one, finalizes):
    fabric = lightning.Fabric(accelerator="cpu", loggers=one.Logger("p"))
    for fold in range(3):
        for step in range(4):
            fabric.log("loss", fold, step=step)
            fabric.log("by_batch", fold, step=step % 2)
        if finalizes or fold == 2:
            fabric.logger.finalize("success")
    assert [points(run, "loss") for run in runs()] == [list(enumerate([n] * 4)) for n in range(3)]


def test_a_slurm_requeue_does_not_end_the_run(one):
    class Requeued(one.Model):
        def on_train_batch_end(self, *arguments):
            self.logger.finalize("finished")

    one.trainer().fit(Requeued())
    assert len(only_run().attempts) == 1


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


@pytest.mark.parametrize("on_train_epoch_end", [True, False])
def test_a_checkpoint_continues_its_run_and_hides_only_the_abandoned_tail(both, on_train_epoch_end):
    checkpoint = first_epoch_checkpoint(both, epochs=3, save_on_train_epoch_end=on_train_epoch_end)
    trainer = both.trainer()
    trainer.logger.log_hyperparams({"early": True})
    trainer.fit(both.Model(mark=2), ckpt_path=checkpoint)

    run = only_run()
    assert (run.status, run.config["mark"], run.config["early"]) == ("finished", 2, True)
    assert points(run, "mark_step") == points(run, "val_step") == list(enumerate([1, 1, 2, 2]))
    assert points(run, "mark_epoch") == points(run, "val_epoch") == [(1, 1), (3, 2)]
    assert trainer.checkpoint_callback.dirpath == str(checkpoint.parent)


@pytest.mark.parametrize("count", [1, 5])
def test_validation_batches_go_on_counting_after_a_resume(one, count):
    checkpoint = first_epoch_checkpoint(one, model=one.Model(validation_batches=count))
    one.trainer().fit(one.Model(mark=2, validation_batches=count), ckpt_path=checkpoint)
    assert points(only_run(), "val_step") == list(enumerate([1] * count + [2] * count))


def test_a_resume_by_id_without_the_callback_hides_no_validation_points(one):
    first = one.trainer(one.Logger("p", id="fixed"), plain=True)
    first.fit(one.Model())
    second = one.trainer(one.Logger("p", id="fixed"), plain=True, max_epochs=3)
    second.fit(one.Model(mark=2), ckpt_path=first.checkpoint_callback.best_model_path)
    second.validate(one.Model(mark=3), verbose=False)
    found = points(only_run(), "val_step")
    assert [mark for _, mark in found] == [1, 1, 1, 1, 2, 2, 3, 3]
    assert found == sorted(dict(found).items())


def test_a_resume_by_name(one):
    for _ in range(2):
        logger = one.Logger("p", "a", resume="allow")
        logger.log_metrics({"x": 1})
        logger.finalize("success")
    assert steps(only_run(), "x") == [0, 1]


def test_a_resume_keeps_points_on_the_users_own_step_axis(one):
    class BySamples(one.Model):
        def on_train_batch_end(self, *arguments):
            self.log("step", 100.0 * self.global_step)

    checkpoint = first_epoch_checkpoint(one, model=BySamples(), save_on_train_epoch_end=True)
    one.trainer().fit(BySamples(mark=2), ckpt_path=checkpoint)
    assert points(only_run(), "mark_step") == [(100, 1), (200, 1), (300, 2), (400, 2)]


@pytest.mark.parametrize("validation_batches", [1, 5])
def test_another_name_forks_the_checkpoints_run(both, validation_batches):
    model = both.Model(validation_batches=validation_batches)
    checkpoint = first_epoch_checkpoint(both, both.Logger("p", "base"), model)
    both.trainer(both.Logger("p", "branch")).fit(both.Model(mark=2), ckpt_path=checkpoint)
    base, branch = runs()
    assert (branch.name, branch.parent_id) == ("branch", base.id)
    assert points(base, "mark_step") == list(enumerate([1, 1, 1, 1]))
    assert points(branch, "mark_step") == list(enumerate([1, 1, 2, 2]))


def test_a_live_run_is_forked(one):
    logger = one.Logger("p")
    checkpoint = first_epoch_checkpoint(one, logger)
    logger.experiment.flush()  # reopens it
    one.trainer().fit(one.Model(), ckpt_path=checkpoint)
    base, branch = runs()
    assert (base.status, branch.parent_id) == ("running", base.id)
    assert steps(branch, "mark_step") == [0, 1, 2, 3]


def test_testing_a_checkpoint_with_a_new_logger_leaves_its_run_alone(one):
    checkpoint = first_epoch_checkpoint(one)
    one.trainer().test(one.Model(), ckpt_path=checkpoint, verbose=False)
    base, tested = runs()
    assert (len(base.attempts), tested.parent_id) == (1, base.id)


def test_checkpoints_move_between_runs_with_and_without_the_callback(one, recwarn):
    checkpoint = first_epoch_checkpoint(one)
    assert torch.load(checkpoint, weights_only=True)["stepwell"]["run_id"] == only_run().id
    bare = one.trainer(False, plain=True)
    bare.fit(one.Model(), ckpt_path=checkpoint)
    assert not [each for each in recwarn if "Stepwell" in str(each.message)]
    last = bare.checkpoint_callback.best_model_path
    one.trainer(max_epochs=3).fit(one.Model(), ckpt_path=last)
    assert steps(runs()[1], "mark_step") == [4, 5]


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
