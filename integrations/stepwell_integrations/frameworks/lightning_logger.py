"""The Lightning logger, for whichever of the two Lightning packages supplies the base class."""

import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from types import FrameType
from typing import Any, Literal, Self

from lightning_utilities.core.rank_zero import rank_zero_only

from stepwell_integrations.frameworks.checkpoints import Checkpoints
from stepwell_integrations.frameworks.faults import guarded
from stepwell_integrations.frameworks.link import RunLink


class LightningLogger:
    def __init__(
        self,
        project: str | None = None,
        name: str | None = None,
        *,
        id: str | None = None,
        group: str | None = None,
        tags: list[str] | None = None,
        config: Any = None,
        dir: str | os.PathLike[str] | None = None,
        save_dir: str | os.PathLike[str] | None = None,
        log_model: bool | Literal["all"] = False,
        checkpoint_name: str | None = None,
        **options: Any,
    ) -> None:
        """Log to a Stepwell run. Further options are those of `stepwell.init`.

        Args:
            project: The project to log to.
            name: The run's name.
            id: The run's id. If such a run exists, it is continued.
            group: The run's group.
            tags: The run's tags.
            config: Settings to store beside the hyperparameters.
            dir: Stepwell's data folder.
            save_dir: The root for checkpoints, by default the Trainer's `default_root_dir`.
            log_model: Store checkpoints as artifacts: those that Lightning keeps, or "all".
            checkpoint_name: The name of their artifact, by default `model-<run id>`.
        """
        self._checkpoints = Checkpoints(log_model, checkpoint_name)
        self._last_save: tuple[str, int] | None = None
        self.link = RunLink(project, name, id, config, group=group, tags=tags, dir=dir, **options)
        self.batch_counts: dict[str, int] = {}
        self._batch_offsets: dict[str, int] = {}
        self._save_dir = None if save_dir is None else os.fspath(save_dir)

    @property
    def name(self) -> str:
        return _folder_name(self.link.project)

    @property
    def version(self) -> str:
        return _folder_name(self.link.id)

    @property
    def save_dir(self) -> str | None:
        # Lightning reads this for two things. For checkpoints it must be the root, where None
        # defers to `default_root_dir`. For `trainer.log_dir` it must be the run's own folder, or
        # LightningCLI cannot save its config.
        if (frame := _caller("log_dir")) and hasattr(frame.f_locals.get("self"), "loggers"):
            root = self._save_dir or frame.f_locals["self"].default_root_dir
            return os.path.join(root, self.name, self.version)
        return self._save_dir

    @property
    def experiment(self) -> Any:
        """The `stepwell.Run`, started on first use. On other ranks it does nothing."""
        return _LazyRun(self.link) if is_rank_zero() else _NoRun()

    @guarded
    def log_hyperparams(self, params: Any, *arguments: Any, **keywords: Any) -> None:
        if is_rank_zero():
            self.link.configure(params)

    @guarded
    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """A stage begins. The run can start, unless the checkpoint has yet to be read."""
        trainer = getattr(model, "_trainer", None)
        if is_rank_zero() and trainer and not trainer.strategy.restore_checkpoint_after_setup:
            self.link.open()

    @guarded
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if is_rank_zero() and metrics:
            run = self.link.open()
            if "epoch" not in metrics and step is not None and _caller("update_eval_step_metrics"):
                step = self._continue_batch_count(metrics, step)
            run.log(metrics, step)

    @guarded
    def after_save_checkpoint(self, checkpoint_callback: Any) -> None:
        if not (self._checkpoints.enabled and is_rank_zero()):
            return
        saver, frame = checkpoint_callback, _caller("_save_checkpoint")
        trainer = frame and frame.f_locals.get("trainer")
        path, save = saver._last_checkpoint_saved, (saver.state_key, saver._last_global_step_saved)
        if path == saver.last_model_path and save == self._last_save:  # `save_last`'s second copy
            job = partial(self._checkpoints.skip, self.link.open(), path)
        else:
            facts, best = _facts_of(saver, trainer), _best_path(saver, trainer)
            job = partial(self._checkpoints.log, self.link.open(), path, facts, best)
        self._last_save = save
        # AsyncCheckpointIO has yet to write the file. Its one thread takes jobs in order.
        if executor := trainer and getattr(trainer.strategy.checkpoint_io, "_executor", None):
            executor.submit(job)
        else:
            job()

    def save(self) -> None:
        """Every row is already safe."""

    @guarded
    def finalize(self, status: str) -> None:
        # "finished" comes from SLURM's signal handler, and training goes on after it.
        if is_rank_zero() and status != "finished":
            self._batch_offsets.clear()
            self._last_save = None
            failed = status == "failed"
            if self.link.is_open and not failed:  # Lightning prunes after it has told us of a save
                self._checkpoints.prune(self.link.open())
            self.link.close((sys.exception() or "Training failed") if failed else None)

    def _continue_batch_count(self, metrics: Mapping[str, Any], count: int) -> int:
        """Lightning counts evaluation batches from 0 in each stage and after each resume. Stored
        at those steps, they would replace the earlier points."""
        first = next(iter(metrics))
        if first not in self._batch_offsets:
            unknown = self.link.open().step if self.link.inherited else 0
            self._batch_offsets[first] = max(self.batch_counts.get(key, unknown) for key in metrics)
        step = count + self._batch_offsets[first]
        self.batch_counts.update(dict.fromkeys(metrics, step + 1))
        return step


def is_rank_zero() -> bool:
    """Asked at each call: the strategy corrects the rank after the logger is made."""
    return getattr(rank_zero_only, "rank", 0) == 0


def _facts_of(saver: Any, trainer: Any) -> dict[str, Any]:
    facts = {"step": saver._last_global_step_saved}
    if trainer:
        facts["epoch"] = trainer.current_epoch
    if (score := saver.best_k_models.get(saver._last_checkpoint_saved)) is not None:
        facts |= {"monitor": saver.monitor, "score": float(score)}
    return facts


def _best_path(saver: Any, trainer: Any) -> str | None:
    """Without a monitor, `best_model_path` is merely the newest."""
    savers = trainer.checkpoint_callbacks if trainer else [saver]
    return next((each.best_model_path for each in savers if getattr(each, "monitor", None)), None)


def _caller(function: str) -> FrameType | None:
    """The frame of a function that led to this call, allowing for a subclass's override."""
    frame: FrameType | None = sys._getframe(2)
    for _ in range(5):
        if frame is None or frame.f_code.co_name == function:
            return frame
        frame = frame.f_back
    return None


def _folder_name(label: str) -> str:
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", str(label))


class _LazyRun:
    """The Trainer reads `experiment` before it loads the checkpoint that names the run."""

    def __init__(self, link: RunLink) -> None:
        vars(self)["_link"] = link

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._link.open(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._link.open(), name, value)


class _NoRun:
    def __getattr__(self, name: str) -> Self:
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __setitem__(self, key: Any, value: Any) -> None:
        pass
