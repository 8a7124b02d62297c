"""Lightning on two CPU processes. Each import of it takes seconds, so a script holds many cases."""

import os
from pathlib import Path

import pytest

from tests import programs
from tests.frameworks.stored import alerts, only_run, points, runs, steps

PRELUDE = """
import contextlib, multiprocessing, os, sys
import stepwell
from lightning import Fabric, Trainer
from lightning.pytorch.strategies import DDPStrategy
from stepwell_integrations.lightning import StepwellCallback, StepwellLogger
from tests.frameworks.lightning_models import QUIET, Model

class Chatty(Model):
    def on_train_start(self):
        self.logger.experiment.config["ranks_seen"] = [self.global_rank]

def trainer(strategy, epochs, project="p"):
    if strategy == "forkserver":  # it pickles and reruns the script as ddp_spawn does
        strategy = DDPStrategy(start_method=strategy)
    return Trainer(
        logger=StepwellLogger(project), callbacks=[StepwellCallback()], strategy=strategy,
        devices=2, max_epochs=epochs, **QUIET,
    )

def resume_then_test(strategy):
    first = trainer(strategy, 2)
    first.fit(Chatty())
    second = trainer(strategy, 4)
    second.fit(Chatty(mark=2), ckpt_path=first.checkpoint_callback.best_model_path)
    second.test(Chatty(mark=3))

if __name__ == "__main__":
"""

WORKERS = """
    def loop(fabric, ending):
        fabric.log("loss", 1.0, step=0)
        exec(ending)

    for ending in ("pass", "1 / 0", "sys.exit(3)"):
        for options in ({}, {"strategy": "ddp_fork", "devices": 2}):
            if not os.fork():
                logger = StepwellLogger("fabric", ending)
                ending = f"if fabric.is_global_zero: {ending}"
                Fabric(accelerator="cpu", loggers=logger, **options).launch(loop, ending)
                sys.exit()
            os.wait()

    with contextlib.suppress(Exception):
        trainer("ddp_fork", 2, "failing").fit(Model(fail_at=1))
    logger = StepwellLogger("folds")
    for fold in range(3):
        forking = Trainer(logger=logger, strategy="ddp_fork", devices=2, max_epochs=2, **QUIET)
        forking.fit(Model(mark=fold))

    multiprocessing.set_forkserver_preload(["tests.frameworks.lightning_models", "torch._dynamo"])
    resume_then_test("forkserver")
    with stepwell.init("mine") as run:
        for fold, strategy in enumerate(["ddp_spawn", "ddp_fork", "forkserver"]):
            trainer(strategy, 2, "mine").fit(Model(mark=fold))
        trainer("forkserver", 2, "mine").test(Model(mark=7))
        assert stepwell.Project("mine").run(run.id).status == "running"
"""


@pytest.fixture(autouse=True)
def importable_tests(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)


def check_one_run_through_a_resume_and_a_test(folder):
    run = only_run()
    assert (run.status, run.config["ranks_seen"]) == ("finished", [0])
    assert points(run, "mark_step") == points(run, "val_step") == list(enumerate([1, 1, 2, 2]))
    assert run.summary["test_epoch"] == 3
    rows = programs.stored_rows(folder / "p.db")
    assert [step for step, values in rows if "mark_step" in values] == [0, 1, 2, 3]
    assert {path.parts[1] for path in Path("p").rglob("*.ckpt")} == {run.id}


def test_ranks_that_each_run_the_script(folder):
    programs.python(
        PRELUDE
        + """
    resume_then_test("ddp")
    with stepwell.init("mine"):
        trainer("ddp", 1, "mine").fit(Model())
"""
    )
    check_one_run_through_a_resume_and_a_test(folder)
    assert steps(only_run("mine"), "mark_step", "mine") == [0]


def test_forked_and_spawned_workers(folder):
    programs.python(PRELUDE + WORKERS)
    check_one_run_through_a_resume_and_a_test(folder)
    never_finalized = [run.status for run in runs("fabric")]
    assert never_finalized == ["finished"] * 2 + ["failed"] * 4
    assert all("ZeroDivisionError" in run.error for run in runs("fabric")[2:4])
    assert only_run("failing").status == "failed"
    assert [alert.level for alert in alerts("failing")] == ["error"]
    folds = [points(run, "mark_step", "folds") for run in runs("folds")]
    assert folds == [[(0, fold), (1, fold)] for fold in range(3)]
    mine = only_run("mine")
    assert (mine.status, mine.summary["fit3/test_epoch"]) == ("finished", 7)
    for fold, prefix in enumerate(["", "fit2/", "fit3/"]):
        assert points(mine, f"{prefix}mark_step", "mine") == [(0, fold), (1, fold)]
