"""How a Lightning run ends."""

import os
import signal
from contextlib import nullcontext
from pathlib import Path

import optuna
import pytest

import stepwell
from tests.frameworks.stored import alerts, only_run, runs, steps

pytestmark = pytest.mark.filterwarnings("ignore")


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


def test_a_slurm_requeue_does_not_end_the_run(one):
    class Requeued(one.Model):
        def on_train_batch_end(self, *arguments):
            self.logger.finalize("finished")

    one.trainer().fit(Requeued())
    assert len(only_run().attempts) == 1
