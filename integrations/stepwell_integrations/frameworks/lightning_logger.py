"""The Lightning logger, for whichever of the two Lightning packages supplies the base class."""

import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, Self

from lightning_utilities.core.rank_zero import rank_zero_only

from stepwell_integrations.frameworks.callers import caller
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
        self.last_step = -1  # of any row but an evaluation batch's
        self._has_begun = self._is_requeued = False
        self._save_dir = None if save_dir is None else os.fspath(save_dir)

    @property
    def name(self) -> str:
        return _folder_name(self.link.project)

    @property
    def version(self) -> str:
        return _folder_name(self.link.id)

    @property
    def checkpoint_folder(self) -> str:
        return os.path.join(self.version, "checkpoints")

    @property
    def save_dir(self) -> str | None:
        # Lightning reads this for two things. For checkpoints it must be the root, where None
        # defers to `default_root_dir`. For `trainer.log_dir` it must be the run's own folder, or
        # LightningCLI cannot save its config.
        if (frame := caller("log_dir")) and hasattr(frame.f_locals.get("self"), "loggers"):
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
            if frame := caller("_log_hyperparams"):  # they may be those of the next fold
                self._begin_if_known(frame.f_locals["trainer"])
            self.link.configure(params)

    @guarded
    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """Take note that a stage begins."""
        if is_rank_zero() and (trainer := getattr(model, "_trainer", None)):
            self._begin_if_known(trainer)

    def _begin_if_known(self, trainer: Any) -> None:
        if not trainer.strategy.restore_checkpoint_after_setup:  # which may name the run
            self.begin_stage(trainer)

    def begin_stage(self, trainer: Any) -> None:
        """Open the run for this stage, once. A fit from the start gets curves of its own."""
        if self._has_begun:
            return
        self._has_begun, folder = True, self.checkpoint_folder
        self._note_others(trainer.loggers)
        if trainer.state.fn != "fit":
            self.link.begin_evaluation()
            self.link.open()
            return
        from_start = not (step_of(trainer) or trainer._checkpoint_connector._loaded_checkpoint)
        self.link.begin_training(from_start)
        self.last_step = -1
        if self.checkpoint_folder != folder:
            self.batch_counts = {}
            if trainer.world_size == 1:  # otherwise the callback tells every rank
                move_checkpoints(trainer, folder, self.checkpoint_folder)

    def _note_others(self, loggers: list[Any]) -> None:
        self.link.note_other_loggers(type(each).__name__ for each in loggers if each is not self)

    @guarded
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if not (is_rank_zero() and metrics):
            return
        if not self._has_begun and (frame := caller("log_dict")):  # Fabric's
            self._note_others(getattr(frame.f_locals.get("self"), "loggers", []))
        if "epoch" not in metrics and step is not None and caller("update_eval_step_metrics"):
            step = self._continue_batch_count(metrics, step)
        elif step is not None:
            self.last_step = max(self.last_step, int(step))
            if not self._has_begun:  # as under Fabric
                self.link.notice_restart(metrics, step)
        self.link.log(metrics, step)

    @guarded
    def after_save_checkpoint(self, checkpoint_callback: Any) -> None:
        if not (self._checkpoints.enabled and is_rank_zero()):
            return
        saver, frame = checkpoint_callback, caller("_save_checkpoint")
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
        if status == "finished":  # from SLURM's signal handler, and training goes on after it
            self._is_requeued = True
        elif is_rank_zero():
            self._batch_offsets.clear()
            self._last_save, self._has_begun = None, False
            failed = status == "failed"
            if self.link.is_open and not failed:  # Lightning prunes after it has told us of a save
                self._checkpoints.prune(self.link.open())
            self.end_stage((sys.exception() or "Training failed") if failed else None)

    def end_stage(self, error: BaseException | str | None) -> None:
        """End the run, unless it is the user's."""
        requeued = self._is_requeued and is_a(error, "SIGTERMException")
        self.link.close(error, "requeued" if requeued else None)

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
        facts |= {"monitor": saver.monitor, "score": float(score), "mode": saver.mode}
    return facts


def _best_path(saver: Any, trainer: Any) -> str | None:
    """Without a monitor, `best_model_path` is merely the newest."""
    savers = trainer.checkpoint_callbacks if trainer else [saver]
    return next((each.best_model_path for each in savers if getattr(each, "monitor", None)), None)


def step_of(trainer: Any) -> int:
    """Read the step that loggers get. `global_step` counts each optimizer, and is one ahead."""
    step: int = trainer.fit_loop.epoch_loop._batches_that_stepped
    return step


def is_a(error: object, *class_names: str) -> bool:
    return any(each.__name__ in class_names for each in type(error).__mro__)


def move_checkpoints(trainer: Any, old: str, new: str) -> None:
    """Point the checkpoint folder, which was chosen before the run was known, at that run's."""
    for callback in trainer.checkpoint_callbacks:
        folder = str(getattr(callback, "dirpath", None))
        if folder.endswith(old):
            callback.dirpath = folder.removesuffix(old) + new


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
