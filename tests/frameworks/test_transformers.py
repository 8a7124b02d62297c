import os
import pickle
import socket
from dataclasses import dataclass
from pathlib import Path

import optuna
import peft
import pytest
from transformers import TrainingArguments

import stepwell
from stepwell.testing import RecordingPlugin
from stepwell_integrations.transformers import StepwellCallback
from tests import programs
from tests.frameworks.stored import alerts, only_run, points, runs, steps
from tests.frameworks.transformers_models import ROWS, CrashAfter, model, trainer

pytestmark = pytest.mark.filterwarnings("ignore")


def test_train_evaluate_and_predict_share_a_run():
    seen = RecordingPlugin()
    callback = StepwellCallback("p", "a", plugins=[seen])
    subject = trainer(callback, logging_steps=2, eval_strategy="steps", eval_steps=3, max_steps=6)
    subject.train()
    evaluated = subject.evaluate(metric_key_prefix="eval_final")
    predicted = subject.predict(ROWS).metrics

    run, history = only_run(), subject.state.log_history
    assert (run.name, run.status, run.row_count) == ("a", "finished", len(seen.rows))
    assert points(run, "train/loss") == [(r["step"], r["loss"]) for r in history if "loss" in r]
    assert (steps(run, "train/loss"), steps(run, "eval/loss")) == ([2, 4, 6], [3, 6])
    assert points(run, "eval/final_loss") == [(6, evaluated["eval_final_loss"])]
    assert points(run, "test/loss") == [(6, predicted["test_loss"])]
    assert {key.split("/")[0] for key in run.summary} == {"train", "eval", "test"}
    assert not any("/" in key for row in history for key in row)


def test_evaluating_without_training_makes_a_finished_run():
    trainer(StepwellCallback("p")).evaluate()
    run = only_run()
    assert (run.status, steps(run, "eval/loss"), run.config["max_steps"]) == ("finished", [0], 4)


def test_the_config_describes_the_training_and_holds_no_token(folder):
    @dataclass
    class Arguments(TrainingArguments):
        eos_token: str = "<|end|>"

    tuned = peft.get_peft_model(model(), peft.LoraConfig(r=2, task_type="SEQ_CLS"))
    secrets = {"hub_token": "plain-secret", "lr_scheduler_kwargs": {"api_key": "plain-secret"}}
    subject = trainer(
        StepwellCallback("p"), source={"model": tuned}, arguments=Arguments, **secrets
    )
    subject.evaluate()
    config = only_run().config
    assert (config["eos_token"], config["model_config"]["hidden_size"]) == ("<|end|>", 4)
    assert config["peft_config"]["default"]["r"] == 2
    counts = config["model/num_trainable_parameters"], config["model/num_parameters"]
    assert counts == tuned.get_nb_trainable_parameters()
    assert not [f for f in folder.rglob("*") if f.is_file() and b"plain-secret" in f.read_bytes()]


def test_a_token_that_was_never_given_is_not_taken_for_a_credential(capfd):
    trainer(StepwellCallback("p")).evaluate()
    assert only_run().config["hub_token"] is None
    assert "credential" not in capfd.readouterr().err


def test_report_to_takes_the_labels_from_the_arguments():
    trainer(report_to="stepwell", project="p", run_name="a").train()
    assert (only_run().name, steps("a", "train/loss")) == ("a", [1, 2, 3, 4])


def test_report_to_and_a_callback_together_log_once(folder):
    trainer(StepwellCallback("p"), report_to="stepwell").train()
    assert [path.name for path in folder.glob("*.db")] == ["p.db"]
    assert steps(only_run(), "train/loss") == [1, 2, 3, 4]


@pytest.mark.parametrize("restore", [False, True])
def test_a_checkpoint_continues_its_run(restore):
    trainer(StepwellCallback("p"), max_steps=6).train()
    before, seen = points(only_run(), "train/loss"), RecordingPlugin()
    callback = StepwellCallback("p", plugins=[seen])
    trainer(callback, restore_callback_states_from_checkpoint=restore).train("out/checkpoint-2")
    after = points(only_run(), "train/loss")
    assert ([step for step, _ in after], after[:2]) == ([1, 2, 3, 4], before[:2])
    assert [row.step for row in seen.rows] == [3, 4, 4]


def test_a_checkpoint_written_without_the_callback():
    trainer().train()
    trainer(StepwellCallback("p"), max_steps=6).train(True)
    trainer(StepwellCallback("p"), max_steps=8).train(True)
    assert steps(only_run(), "train/loss") == [5, 6, 7, 8]


def test_another_name_or_a_live_run_is_forked():
    callback = StepwellCallback("p", "base")
    trainer(callback).train()
    trainer(StepwellCallback("p"), run_name="branch", output_dir="b").train("out/checkpoint-2")
    callback.link.open().flush()
    trainer(StepwellCallback("p"), output_dir="c").train("out/checkpoint-2")
    base, *branches = runs()
    assert [run.parent_id for run in branches] == [base.id] * 2
    for run in branches:
        assert steps(run, "train/loss") == [1, 2, 3, 4]
        assert points(run, "train/loss")[:2] == points(base, "train/loss")[:2]


def test_later_evaluations_leave_the_last_validation_point():
    subject = trainer(StepwellCallback("p"), eval_strategy="steps", eval_steps=2)
    subject.train()
    before = points(only_run(), "eval/loss")
    later = [(4, subject.evaluate(data)["eval_loss"]) for data in (None, ROWS)]
    other = subject.evaluate(ROWS[:1])["eval_loss"]
    tested = subject.evaluate(ROWS[:3], metric_key_prefix="test")["test_loss"]
    assert points(only_run(), "eval_other/loss") == [(4, other)]
    assert points(only_run(), "test/loss") == [(4, tested)]
    assert points(only_run(), "eval/loss") == [*before, *later]
    assert [step for step, _ in before] == [2, 4]


def test_training_again_in_the_users_run_makes_other_curves():
    with stepwell.init("p"):
        for count in (4, 2):
            trainer(StepwellCallback(), max_steps=count).train()
    assert steps(only_run(), "train/loss") == [1, 2, 3, 4]
    assert steps(only_run(), "fit2/train/loss") == [1, 2]


def test_the_ranks_of_torchrun_leave_no_empty_run_and_lose_no_row(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    Path("train.py").write_text("""if True:
        import os, stepwell, stepwell_integrations.transformers
        from tests.frameworks.transformers_models import trainer

        rank = int(os.environ["RANK"])
        with stepwell.init("p", name="bert"):
            trainer(report_to="stepwell", ddp_backend="gloo", save_strategy="no").train()
        with stepwell.init("apart") as run:
            run.log({"rank": rank})
        with stepwell.init("joined", id="job", resume="allow") as run:
            run.log({f"rank{rank}": rank})
    """)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # The ranks are forked, so that they need not import Transformers again.
    torchrun = "import tests.frameworks.transformers_models, torch.distributed.run as r; r.main()"
    options = f"--nproc-per-node=2 --master-addr=127.0.0.1 --master-port={port} --start-method=fork"
    programs.python(torchrun, *options.split(), "--run-path", "train.py")
    assert (only_run().status, steps("bert", "train/loss")) == ("finished", [1, 2, 3, 4])
    assert sorted(run.summary["rank"] for run in runs("apart")) == [0, 1]
    assert only_run("joined").summary == {"rank0": 0, "rank1": 1}


def test_training_again_from_the_start_is_a_new_run():
    subject = trainer(StepwellCallback("p"))
    subject.evaluate()
    subject.train()
    subject.train()
    assert [steps(run, "train/loss") for run in runs()] == [[1, 2, 3, 4]] * 2


def test_a_caught_crash_fails_the_attempt_and_can_be_resumed():
    with pytest.raises(RuntimeError):
        trainer(StepwellCallback("p"), CrashAfter(3)).train()
    trainer(StepwellCallback("p")).train(True)
    run = only_run()
    assert [attempt.status for attempt in run.attempts] == ["failed", "finished"]
    assert steps(run, "train/loss") == [1, 2, 3, 4]


def test_a_retry_with_a_smaller_batch_stays_in_the_run():
    crash = CrashAfter(1, "CUDA out of memory.")
    trainer(StepwellCallback("p"), crash, auto_find_batch_size=True).train()
    assert (only_run().status, steps(only_run(), "train/loss")) == ("finished", [1, 2, 3, 4])


def test_a_caught_crash_fails_the_run_at_once_and_for_good():
    subject = trainer(StepwellCallback("p"), CrashAfter(2))
    with pytest.raises(RuntimeError):
        subject.train()
    assert (only_run().status, "RuntimeError: diverged" in only_run().error) == ("failed", True)
    subject.evaluate()
    assert (only_run().status, len(alerts())) == ("failed", 1)
    assert (steps(only_run(), "train/loss"), steps(only_run(), "eval/loss")) == ([1, 2], [2])


def test_a_search_makes_a_run_per_trial_even_when_pruned():
    class SparesTheFirst(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number > 0

    subject = trainer(
        StepwellCallback("p"), source={"model_init": model}, eval_strategy="steps", eval_steps=2
    )
    with stepwell.init("p", "search"):
        subject.hyperparameter_search(
            lambda trial: {"learning_rate": trial.suggest_float("learning_rate", 1e-5, 1e-2)},
            n_trials=3,
            hp_name=lambda trial: f"trial-{trial.number}",
            backend="optuna",
            pruner=SparesTheFirst(),
        )
    search, *trials = runs()
    assert search.row_count == 0
    assert [run.name for run in trials] == ["trial-0", "trial-1", "trial-2"]
    endings = [(run.status, run.error) for run in trials]
    assert (endings, alerts()) == ([("finished", None), *[("stopped", "pruned")] * 2], [])
    assert len({run.config["learning_rate"] for run in trials}) == 3
    assert len({run.group for run in trials} - {None}) == 1
    assert [steps(run, "train/loss") for run in trials] == [[1, 2, 3, 4], [1, 2], [1, 2]]


def test_a_callback_that_has_trained_can_be_pickled():
    callback = StepwellCallback("p")
    trainer(callback).train()
    trainer(pickle.loads(pickle.dumps(callback))).train()
    assert [run.status for run in runs()] == ["finished", "finished"]


@pytest.mark.parametrize("attached", [False, True])
def test_the_users_run_is_used_and_never_finished(attached):
    run = stepwell.init("p", "mine")
    subject = trainer() if attached else trainer(StepwellCallback(), run_name="ignored")
    if attached:
        assert stepwell.attach(subject) is stepwell.attach(subject)
    subject.train()
    subject.predict(ROWS)
    assert run.flush()
    assert (only_run().status, steps("mine", "train/loss")) == ("running", [1, 2, 3, 4])


def test_other_ranks_log_nothing(folder):
    subject = trainer(StepwellCallback("p"))
    subject.is_world_process_zero = lambda: False
    subject.train()
    subject.predict(ROWS)
    assert not folder.exists()


def test_attach_refuses_what_no_plugin_knows():
    with pytest.raises(stepwell.UsageError, match="No plugin can attach to a list"):
        stepwell.attach([])
