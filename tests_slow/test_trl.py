"""GRPO on a small pretrained model, by the adapter and by TRL's own W&B calls."""

import pyarrow.parquet as pq
import pytest

from tests.frameworks.stored import only_run, points
from tests.redirects.redirected import redirected

SCRIPT = """
    import shutil, wandb
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer
    import stepwell_integrations.transformers

    def length(completions, **columns):
        return [float(len(text)) for text in completions]

    def spaces(completions, **columns):
        return [float(text.count(" ")) for text in completions]

    data = Dataset.from_dict({"prompt": ["The cat", "A ship"]})
    settings = GRPOConfig(
        "out", report_to=["stepwell", "wandb"], project="stepwell", log_completions=True,
        max_steps=2, logging_steps=1, save_strategy="no", use_cpu=True, bf16=False, optim="sgd",
        per_device_train_batch_size=4, num_generations=4, max_completion_length=6,
        gradient_checkpointing=False, disable_tqdm=True, per_device_eval_batch_size=4,
    )
    trainer = GRPOTrainer("distilbert/distilgpt2", [length, spaces], settings, train_dataset=data)
    trainer.train()
    trainer.create_model_card()
    shutil.copytree("out/completions", "written")
    wandb.finish()  # or the adapter would take it for a run of the user's
    trainer.evaluate(data)
"""


def test_completions_rewards_and_advantages_are_stored(request):
    models = request.config.cache.mkdir("models")
    redirected(SCRIPT, WANDB_PROJECT="wandb", HF_HUB_CACHE=str(models))
    written = [pq.read_table(f"written/completions_0000{n}.parquet") for n in (1, 2)]
    ours, redirect = (points(only_run(p), "completions/_value", p) for p in ("stepwell", "wandb"))
    assert [step for step, _ in ours] == [1, 2]
    for stored in (ours, redirect[:2]):
        for (_, rows), table in zip(stored, written, strict=True):
            assert rows == [pytest.approx(row) for row in table.to_pylist()]
            assert list(rows[0]) == [
                "step",
                "prompt",
                "completion",
                "length",
                "spaces",
                "advantage",
            ]
            assert [row["length"] for row in rows] == [len(row["completion"]) for row in rows]
    evaluated = only_run("stepwell").summary["eval/completions/_value"]
    assert evaluated != ours[-1][1]
    assert [row["length"] for row in evaluated] == [len(row["completion"]) for row in evaluated]
    assert only_run("stepwell").status == only_run("wandb").status == "finished"
