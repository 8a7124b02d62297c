"""Which run a Lightning checkpoint continues."""

from pathlib import Path

import pytest
import torch

from tests.frameworks.stored import only_run, points, runs, steps

pytestmark = pytest.mark.filterwarnings("ignore")


def first_epoch_checkpoint(kit, logger=None, model=None, epochs=2, **options):
    """Train for some epochs, and return the checkpoint from the first."""
    saver = kit.pl.callbacks.ModelCheckpoint(filename="{epoch}", save_top_k=-1, **options)
    kit.trainer(logger, [saver], max_epochs=epochs).fit(model or kit.Model())
    return Path(saver.dirpath, "epoch=0.ckpt")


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


@pytest.mark.parametrize("plain", [False, True])
def test_a_resume_by_name_finds_the_last_checkpoint(one, plain):
    for epochs in (1, 2, 3):
        saver = one.pl.callbacks.ModelCheckpoint(save_last=True)
        logger = one.Logger("p", "a", resume="allow")
        trainer = one.trainer(logger, [saver], plain, max_epochs=epochs)
        trainer.fit(one.Model(mark=epochs), ckpt_path="last")
    assert points(only_run(), "mark_step") == list(enumerate([1, 1, 2, 2, 3, 3]))
