"""Logging from the Transformers `Trainer`. Importing this enables `report_to="stepwell"`."""

import atexit
import os
import re
import sys
import threading
from collections.abc import Mapping
from functools import cache, wraps
from pathlib import Path
from typing import Any, Literal

import stepwell
from stepwell_integrations.frameworks.callers import caller
from stepwell_integrations.frameworks.checkpoints import Checkpoints
from stepwell_integrations.frameworks.completions import completions_table
from stepwell_integrations.frameworks.faults import guarded
from stepwell_integrations.frameworks.link import Bookmark, RunLink
from stepwell_integrations.frameworks.missing import needing
from stepwell_integrations.frameworks.trainer_keys import key_for

with needing("transformers"):
    from transformers import TrainerCallback
    from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

__all__ = ["StepwellCallback"]

# Not the class's name, and not through `ExportableState`: the Trainer would then replace the
# callback on resuming, and fail to save after a checkpoint that was written without it.
_STATE_KEY = "stepwell"
_VOCABULARY = [f"{kind}_token" for kind in ("bos", "eos", "pad", "unk", "sep", "cls", "mask")]

# By thread. No event reports a crash, so a training that began and never ended has failed.
_unfinished: dict[int, "StepwellCallback"] = {}


class StepwellCallback(TrainerCallback):
    """Stores a Trainer's metrics and settings in a Stepwell run.

    `project` and `name` default to `args.project` and `args.run_name`. `log_model` stores
    checkpoints, those that the Trainer keeps or "all", as the artifact `checkpoint_name`. The
    other options are those of `stepwell.init`.
    """

    def __init__(
        self,
        project: str | None = None,
        name: str | None = None,
        *,
        log_model: bool | Literal["all"] = False,
        checkpoint_name: str | None = None,
        **options: Any,
    ) -> None:
        _watch_train()
        self.link = RunLink(project, name, **options)
        self._checkpoints = Checkpoints(log_model, checkpoint_name)
        self._unlogged: tuple[str, dict[str, Any], str | None] | None = None
        self._project, self._name, self._group = project, name, options.get("group")
        self._search_group = self._group or name or f"search-{self.link.id[:8]}"
        self._bookmark: Bookmark | None = None  # set while training
        self._described_id: str | None = None
        self._superseded = False
        self._completions_step: int | None = None
        self._has_told_of_other_data = False

    @classmethod
    def attach(cls, trainer: Any, run: stepwell.Run | None) -> "StepwellCallback":
        """The Trainer's callback, which is added if it has none."""
        present = [each for each in trainer.callback_handler.callbacks if isinstance(each, cls)]
        if not present:
            present = [cls(run=run)]
            trainer.add_callback(present[0])
        return present[-1]

    def on_init_end(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        # With both `report_to` and `callbacks=`, only the second, which has the options, logs.
        if earlier := getattr(state, "_stepwell_callback", None):
            earlier._superseded = True
        state._stepwell_callback, self._superseded = self, False

    @guarded
    def on_train_begin(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        if not self._should_log(state):
            return
        link, bookmark = self.link, state.stateful_callbacks.get(_STATE_KEY)
        is_retry = self._bookmark is not None and args.auto_find_batch_size
        _fail_unfinished(None)
        if not bookmark and state.is_hyper_param_search:
            link.renew()
        self._choose_labels(args, state)
        if bookmark:
            link.continue_from(bookmark | {"step": state.global_step})
        link.begin_training(from_start=not (bookmark or is_retry))
        _unfinished[threading.get_ident()] = self
        self._bookmark = state.stateful_callbacks[_STATE_KEY] = link.bookmark(state.global_step)
        self._describe(args, state, keywords.get("model"))
        self._unlogged = None
        if self._checkpoints.enabled:
            self._checkpoints.take_up(link.open())

    def on_step_end(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        if self._unlogged:
            self._log_checkpoint()
        if control.should_save:
            self.on_epoch_end(args, state, control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        if control.should_save and self._bookmark is not None:
            self._bookmark.update(self.link.bookmark(state.global_step))

    @guarded
    def on_save(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        if not self._checkpoints.enabled or self._bookmark is None:
            return
        facts = {"step": state.global_step, "epoch": state.epoch}
        if state.best_global_step == state.global_step:
            facts |= {"monitor": args.metric_for_best_model, "score": state.best_metric}
            facts["mode"] = "max" if args.greater_is_better else "min"
        folder = _checkpoint_folder(args, state, self.link.id)
        self._unlogged = (folder, facts, state.best_model_checkpoint)
        # Other ranks may still be writing their parts. By the next step or log they have met.
        if args.world_size == 1:
            self._log_checkpoint()

    @guarded
    def _log_checkpoint(self) -> None:
        if unlogged := self._unlogged:
            self._unlogged = None
            self._checkpoints.log(self.link.open(), *unlogged)

    def on_log(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        if self._unlogged:
            self._log_checkpoint()
        self._log(args, state, keywords.get("logs"), keywords.get("model"))
        if getattr(args, "log_completions", False) and self._should_log(state):
            self._log_completions(state)

    @guarded
    def _log_completions(self, state: Any) -> None:
        """Store what a TRL trainer has generated, unless nothing is new since the last time."""
        frame = caller("log", within=8)  # callbacks are not given their trainer
        trainer: Any = frame and frame.f_locals.get("self")
        if (table := completions_table(trainer)) is None:
            return
        is_last = state.log_history and "train_runtime" in state.log_history[-1]
        if not is_last or self._completions_step != state.global_step:
            self._completions_step = state.global_step
            key = "completions" if trainer.model.training or is_last else "eval/completions"
            self.link.log({key: table}, state.global_step)
            if self._bookmark is None:
                self.link.close()

    def on_predict(
        self, args: Any, state: Any, control: Any, metrics: Any, **keywords: Any
    ) -> None:
        renamed = {f"test_{key.removeprefix('test_')}": value for key, value in metrics.items()}
        self._log(args, state, renamed, keywords.get("model"))

    @guarded
    def on_train_end(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        if self._should_log(state):
            _unfinished.pop(threading.get_ident(), None)
            self._bookmark = None
            self._log_checkpoint()
            if self.link.is_open:
                self._checkpoints.prune(self.link.open())
            # Only a pruned trial is ended from there.
            self.link.close(stopped="pruned" if caller("_report_to_hp_search") else None)

    def _should_log(self, state: Any) -> bool:
        return bool(state.is_world_process_zero) and not self._superseded

    @guarded
    def _log(self, args: Any, state: Any, logs: Mapping[str, Any] | None, model: Any) -> None:
        if not logs:
            return
        row = {key_for(key): value for key, value in logs.items()}
        if any(key.startswith("eval/") for key in row) and _evaluates_other_data():
            row = self._apart_from_validation(row)
        if self._bookmark is not None:
            self.link.log(row, state.global_step)
            self._bookmark["next_step"] = self.link.open().step
        elif self._should_log(state):  # `evaluate` or `predict`, outside `train`
            self.link.begin_evaluation()
            if self._described_id is None:
                self._choose_labels(args, state)
            if self.link.open().id != self._described_id:
                self._describe(args, state, model)
            self.link.log(row, state.global_step)
            self.link.close()

    def _apart_from_validation(self, row: dict[str, Any]) -> dict[str, Any]:
        if not self._has_told_of_other_data:
            self._has_told_of_other_data = True
            stepwell.notify(
                "evaluate() was given other data than eval_dataset, so its keys begin eval_other/. "
                "For a test set, pass metric_key_prefix='test'."
            )
        return {re.sub("^eval/", "eval_other/", key): value for key, value in row.items()}

    def _choose_labels(self, args: Any, state: Any) -> None:
        link, is_trial = self.link, state.is_hyper_param_search
        if not self._project and args.project != type(args).project:
            link.project = args.project
        link.name = self._name or args.run_name
        link.may_borrow = not is_trial
        if frame := caller("call_event", within=10):
            link.note_other_loggers(type(c).__name__ for c in frame.f_locals["self"].callbacks)
        link.options["group"] = self._search_group if is_trial else self._group
        if is_trial:
            link.name = state.trial_name or (link.name and f"{link.name}-{link.id[:6]}")

    @guarded
    def _describe(self, args: Any, state: Any, model: Any) -> None:
        self._described_id = self.link.id
        settings = args.to_dict()  # masks every `*_token`, including those of the vocabulary
        settings |= {key: getattr(args, key) for key in _VOCABULARY if key in settings}
        settings |= {
            k: None for k in settings if k.endswith("_token") and getattr(args, k, 0) is None
        }
        self.link.configure(settings | (state.trial_params or {}))
        if model is not None:
            self.link.configure(_model_settings(model))


def _evaluates_other_data() -> bool:
    """Tell whether `evaluate` is about to put other data's scores under the validation keys."""
    names = frame.f_locals if (frame := caller("evaluate", within=12)) else {}
    own, given = getattr(names.get("self"), "eval_dataset", None), names.get("eval_dataset")
    by_prefix = {f"eval_{n}": own[n] for n in own} if isinstance(own, dict) else {"eval": own}
    own = by_prefix.get(names.get("metric_key_prefix", ""))
    if own is None or given is None or isinstance(given, str):
        return False
    # The `datasets` library gives equal fingerprints to equal views of its data.
    return bool(getattr(own, "_fingerprint", id(own)) != getattr(given, "_fingerprint", id(given)))


def _checkpoint_folder(args: Any, state: Any, run_id: str) -> str:
    """Callbacks are not told. A trial's folder is known by the bookmark in it."""
    name = f"checkpoint-{state.global_step}"
    if state.is_hyper_param_search:
        for file in Path(args.output_dir).glob(f"**/{name}/trainer_state.json"):
            if run_id.encode() in file.read_bytes():
                return str(file.parent)
    return os.path.join(args.output_dir, name)


def _model_settings(model: Any) -> dict[str, Any]:
    # DeepSpeed empties the parameters that it shards, and keeps their size in `ds_numel`.
    sizes = [(getattr(p, "ds_numel", p.numel()), p.requires_grad) for p in model.parameters()]
    settings = {
        "model/num_parameters": sum(size for size, _ in sizes),
        "model/num_trainable_parameters": sum(size for size, trained in sizes if trained),
    }
    for key, attribute in (("model_config", "config"), ("peft_config", "peft_config")):
        if (value := getattr(model, attribute, None)) is not None:
            settings[key] = value.to_dict() if hasattr(value, "to_dict") else value
    return settings


@cache
def _watch_train() -> None:
    """Make an exception that leaves `Trainer.train` end the run, even if the caller catches it."""
    from transformers import Trainer

    train = Trainer.train

    @wraps(train)
    def train_and_tell(*arguments: Any, **keywords: Any) -> Any:
        try:
            return train(*arguments, **keywords)
        except BaseException as error:
            _fail_unfinished(error)
            raise

    Trainer.train = train_and_tell  # type: ignore[method-assign]


@guarded
def _fail_unfinished(error: BaseException | None, thread: int | None = None) -> None:
    if callback := _unfinished.pop(thread or threading.get_ident(), None):
        callback._bookmark = None
        callback.link.fail(error or "Trainer.train() was cut short")


@atexit.register
def _fail_at_exit() -> None:
    """For a subclass with a `train` of its own."""
    for thread in list(_unfinished):
        is_main = thread == threading.main_thread().ident
        _fail_unfinished(getattr(sys, "last_value", None) if is_main else None, thread)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unfinished.clear)
INTEGRATION_TO_CALLBACK["stepwell"] = StepwellCallback
