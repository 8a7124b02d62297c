"""Times loggers inside real, tiny trainings. Prints, for each, what every round measured."""

import json
import logging
import sys
import time
from collections import defaultdict

import torch


class Stopwatch:
    """Adds up the time spent in some methods of some objects."""

    def __init__(self):
        self.seconds = 0.0
        self._depth = 0

    def watch(self, target, *methods):
        for name in methods:
            setattr(target, name, self._timed(getattr(target, name)))
        return target

    def _timed(self, method):
        def timed(*arguments, **keywords):
            self._depth += 1
            start = time.perf_counter()
            method(*arguments, **keywords)
            elapsed = time.perf_counter() - start
            self._depth -= 1
            if not self._depth:  # a nested call is already counted
                self.seconds += elapsed

        return timed


def lightning_fit(contender, steps, stopwatch):
    from lightning.pytorch import LightningModule, Trainer, loggers

    from stepwell_integrations.lightning import StepwellCallback, StepwellLogger

    class Model(LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(8, 1)

        def training_step(self, batch, batch_idx):
            loss = self.layer(batch).square().mean()
            self.log_dict({f"metric_{key}": loss + key for key in range(5)})
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    make = {"csv": loggers.CSVLogger, "tensorboard": loggers.TensorBoardLogger, "none": None}
    logger_class = make.get(contender, StepwellLogger)
    logger = logger_class and stopwatch.watch(logger_class("bench"), "log_metrics", "save")
    callbacks = []
    if contender == "stepwell with callback":
        callbacks = [stopwatch.watch(StepwellCallback(), "on_train_batch_end")]
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    trainer = Trainer(
        logger=logger or False,
        callbacks=callbacks,
        accelerator="cpu",
        max_epochs=1,
        log_every_n_steps=1,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    data = torch.utils.data.DataLoader(torch.randn(4 * steps, 8), batch_size=4)
    return lambda: trainer.fit(Model(), data)


def transformers_train(contender, steps, stopwatch):
    from transformers import PrinterCallback, Trainer, TrainingArguments
    from transformers.integrations import TrackioCallback

    from stepwell_integrations.transformers import StepwellCallback

    class Model(torch.nn.Linear):
        def forward(self, features):
            return {"loss": super().forward(features).square().mean()}

    callback = {"stepwell": StepwellCallback, "trackio": TrackioCallback}.get(contender)
    callbacks = [stopwatch.watch(callback(), "on_log", "on_step_end")] if callback else []
    arguments = TrainingArguments(
        "out",
        project=contender,
        max_steps=steps,
        logging_steps=1,
        save_strategy="no",
        use_cpu=True,
        disable_tqdm=True,
    )
    data = [{"features": row} for row in torch.randn(64, 8)]
    trainer = Trainer(Model(8, 1), arguments, train_dataset=data, callbacks=callbacks)
    trainer.remove_callback(PrinterCallback)
    return trainer.train


def main(training, contenders, steps, rounds, peer_packages):
    sys.path.append(peer_packages)  # last, so that it supplies Trackio and replaces nothing
    torch.set_num_threads(1)
    results = defaultdict(lambda: defaultdict(list))
    for warming_up in [True] + [False] * rounds:
        for contender in contenders:
            stopwatch = Stopwatch()
            train = globals()[training](contender, 20 if warming_up else steps, stopwatch)
            start = time.perf_counter()
            train()
            if not warming_up:
                results[contender]["whole"].append((time.perf_counter() - start) * 1e3)
                results[contender]["inside"].append(stopwatch.seconds / steps * 1e6)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
