"""The Lightning callback, for whichever of the two Lightning packages supplies the base class."""

from typing import Any, ClassVar

import stepwell
from stepwell.plugin_api.records import stop_reason
from stepwell_integrations.alerts.trouble import alert_on_exception
from stepwell_integrations.frameworks.faults import guarded
from stepwell_integrations.frameworks.lightning_logger import (
    LightningLogger,
    is_a,
    move_checkpoints,
    step_of,
)
from stepwell_integrations.frameworks.throughput import Throughput

CHECKPOINT_KEY = "stepwell"


class LightningCallback:
    logger_class: ClassVar[type[LightningLogger]]

    def __init__(self, project: str | None = None, name: str | None = None, **options: Any) -> None:
        """Add throughput, an alert on failure, and resuming from checkpoints.

        If the Trainer has no `StepwellLogger`, the callback adds one, made from these arguments.

        Args:
            project: The project to log to.
            name: The run's name.
        """
        # Made here, so that the copies in spawned workers agree on the run's id.
        self._spare_logger = self.logger_class(project, name, **options)
        self._names_a_run = bool(project or name)
        self._throughput = Throughput()
        self._next_step = 0
        self._folder = ""  # for checkpoints, as the stage was set up

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        logger = _logger_of(trainer)
        if logger is None and not trainer.fast_dev_run:
            trainer.loggers = [*trainer.loggers, self._spare_logger]
        elif self._names_a_run and logger not in (None, self._spare_logger):
            self._names_a_run = False
            stepwell.notify("StepwellCallback follows the StepwellLogger, not its own arguments.")
        self._folder = (logger or self._spare_logger).checkpoint_folder

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if logger := _logger_of(trainer):
            self._begin(trainer, logger)
            self._follow_run(trainer, logger)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.state.fn != "fit" and (logger := _logger_of(trainer)):
            self._begin(trainer, logger)

    on_test_start = on_predict_start = on_validation_start

    @guarded
    def _begin(self, trainer: Any, logger: LightningLogger) -> None:
        self._throughput = Throughput()
        self._next_step = step_of(trainer)
        if trainer.is_global_zero:
            logger.begin_stage(trainer)

    def _follow_run(self, trainer: Any, logger: LightningLogger) -> None:
        """Give every rank the checkpoint folder of the run that rank 0 has now."""
        old, self._folder = trainer.strategy.broadcast((self._folder, logger.checkpoint_folder))
        move_checkpoints(trainer, old, self._folder)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._throughput.skip_pause()

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        self._throughput.skip_pause()

    @guarded
    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        step, interval = step_of(trainer), trainer.log_every_n_steps
        self._next_step = step + 1
        self._throughput.count(batch)
        if interval and self._next_step % interval == 0 and not _is_accumulating(trainer):
            rates = self._throughput.take_rates(trainer.world_size)
            if logger := _logger_of(trainer):
                logger.log_metrics(rates, step)

    @guarded
    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        if trainer.is_global_zero and not trainer.fast_dev_run:
            logger = _logger_of(trainer) or self._spare_logger
            was_told = is_a(exception, "ProcessException") and logger.link.was_failure_told()
            run = logger.link.open()
            if not stop_reason(exception):
                title = f"Stopped by {type(exception).__name__}"
                alert_on_exception(run, title, exception, was_told)
            logger.end_stage(exception)

    @guarded
    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if logger := _logger_of(trainer):
            bookmark = logger.link.bookmark(max(self._next_step - 1, logger.last_step))
            checkpoint[CHECKPOINT_KEY] = {**bookmark, "batch_counts": dict(logger.batch_counts)}

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        logger, bookmark = _logger_of(trainer), checkpoint.get(CHECKPOINT_KEY)
        if logger is None or bookmark is None:
            return
        if trainer.is_global_zero:
            _take_up(logger, bookmark, is_fit=trainer.state.fn == "fit")
        self._follow_run(trainer, logger)

    @classmethod
    def attach(cls, trainer: Any, run: stepwell.Run | None) -> "LightningCallback":
        """The Trainer's callback, which is added, with a logger, if it has none."""
        callback = next((each for each in trainer.callbacks if isinstance(each, cls)), None)
        if callback is None:
            callback = cls(run=run)
            trainer.callbacks.insert(0, callback)  # checkpoint callbacks must stay last
            callback.setup(trainer, None, "attach")
        return callback


@guarded
def _take_up(logger: LightningLogger, bookmark: Any, is_fit: bool) -> None:
    if is_fit:
        logger.link.continue_from(bookmark)
        logger.batch_counts = dict(bookmark["batch_counts"])
    else:
        logger.link.descend_from(bookmark)


def _logger_of(trainer: Any) -> LightningLogger | None:
    """None too while a tuner or `fast_dev_run` has swapped the loggers out."""
    for logger in trainer.loggers:
        if isinstance(logger, LightningLogger):
            return logger
    return None


def _is_accumulating(trainer: Any) -> bool:
    return trainer.accumulate_grad_batches > 1 and bool(trainer.fit_loop._should_accumulate())
