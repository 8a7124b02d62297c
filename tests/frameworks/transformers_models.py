"""A tiny Transformers model and its Trainer."""

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

ROWS = [{"input_ids": torch.tensor([1, 2, index]), "labels": index % 2} for index in range(8)]


def model():
    sizes = {"hidden_size": 4, "intermediate_size": 4, "vocab_size": 8}
    config = BertConfig(**sizes, num_hidden_layers=1, num_attention_heads=1)
    return BertForSequenceClassification(config)


def trainer(*callbacks, source=None, arguments=TrainingArguments, **settings):
    defaults = {
        "output_dir": "out",
        "max_steps": 4,
        "logging_steps": 1,
        "save_steps": 2,
        "per_device_train_batch_size": 2,
        "use_cpu": True,
        "disable_tqdm": True,
    }
    return Trainer(
        **(source or {"model": model()}),
        args=arguments(**defaults | settings),
        train_dataset=ROWS,
        eval_dataset=ROWS,
        callbacks=list(callbacks),
    )


class CrashAfter(TrainerCallback):
    def __init__(self, step, message="diverged"):
        self.step, self.message = step, message

    def on_step_begin(self, args, state, control, **keywords):
        if state.global_step == self.step:
            self.step = None
            raise RuntimeError(self.message)
