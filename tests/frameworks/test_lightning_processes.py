"""Lightning on two CPU processes."""

import os
from pathlib import Path

import pytest

from tests import programs
from tests.frameworks.stored import alerts, only_run, points, runs, steps

PRELUDE = """
import stepwell
from lightning.pytorch import Trainer
from stepwell_integrations.lightning import StepwellCallback, StepwellLogger
from tests.frameworks.lightning_models import QUIET, Model

class Chatty(Model):
    def on_train_start(self):
        self.logger.experiment.config["ranks_seen"] = [self.global_rank]

def trainer(strategy, epochs, project="p"):
    return Trainer(
        logger=StepwellLogger(project), callbacks=[StepwellCallback()], strategy=strategy,
        devices=2, max_epochs=epochs, **QUIET,
    )

if __name__ == "__main__":
"""

RESUME_THEN_TEST = """
    first = trainer(strategy, 2)
    first.fit(Chatty())
    second = trainer(strategy, 4)
    second.fit(Chatty(mark=2), ckpt_path=first.checkpoint_callback.best_model_path)
    second.test(Chatty(mark=3))
    if strategy == "ddp":  # every rank runs the script
        with stepwell.init("mine"):
            trainer(strategy, 1, "mine").fit(Model())
"""


@pytest.fixture(autouse=True)
def importable_tests(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)


@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_two_processes_make_one_run_through_a_resume_and_a_test(strategy, folder):
    programs.python(f"{PRELUDE}    strategy = {strategy!r}{RESUME_THEN_TEST}")
    run = only_run()
    assert (run.status, run.config["ranks_seen"]) == ("finished", [0])
    assert points(run, "mark_step") == points(run, "val_step") == list(enumerate([1, 1, 2, 2]))
    assert run.summary["test_epoch"] == 3
    rows = programs.stored_rows(folder / "p.db")
    assert [step for step, values in rows if "mark_step" in values] == [0, 1, 2, 3]
    assert {path.parts[1] for path in Path("p").rglob("*.ckpt")} == {run.id}
    if strategy == "ddp":
        assert steps(only_run("mine"), "mark_step", "mine") == [0]


def test_workers_report_a_failure_once_and_leave_the_users_run_open():
    programs.python(
        PRELUDE
        + """
    try:
        trainer("ddp_fork", 2).fit(Model(fail_at=1))
    except Exception:
        pass
    logger = StepwellLogger("folds")
    for fold in range(3):
        forking = Trainer(logger=logger, strategy="ddp_fork", devices=2, max_epochs=2, **QUIET)
        forking.fit(Model(mark=fold))
    with stepwell.init("mine") as run:
        trainer("ddp_spawn", 2, "mine").fit(Model())
        assert stepwell.Project("mine").run(run.id).status == "running"
"""
    )
    assert (only_run().status, [alert.level for alert in alerts()]) == ("failed", ["error"])
    folds = [points(run, "mark_step", "folds") for run in runs("folds")]
    assert folds == [[(0, fold), (1, fold)] for fold in range(3)]
    [mine] = runs("mine")
    assert (mine.status, steps(mine, "mark_step", "mine")) == ("finished", [0, 1])
