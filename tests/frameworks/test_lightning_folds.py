"""Several fits and evaluations with Lightning."""

from pathlib import Path

import lightning
import pytest

import stepwell
from tests.frameworks.stored import only_run, points, runs

pytestmark = pytest.mark.filterwarnings("ignore")


def test_each_fold_has_a_run_and_one_failure_does_not_spread(one):
    for fold in range(2):
        one.trainer(one.Logger("p", f"fold-{fold}")).fit(one.Model(mark=fold))
    with pytest.raises(RuntimeError):
        one.trainer(one.Logger("p", "fold-2"), plain=True).fit(one.Model(mark=2, fail_at=1))
    found = [(run.name, run.status, run.summary["mark_step"]) for run in runs()]
    assert found == [("fold-0", "finished", 0), ("fold-1", "finished", 1), ("fold-2", "failed", 2)]
    assert "diverged" in runs()[2].error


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
