"""What a redirected program gets for `import wandb`."""

import os
import sys
import time
from collections.abc import Mapping
from typing import Any

import stepwell
from stepwell_integrations.redirects import runs, values
from stepwell_integrations.redirects.stand_ins import (
    Library,
    Unsupported,
    forgiving,
    ignore,
    warn_once,
)
from stepwell_integrations.redirects.wandb import options as _options
from stepwell_integrations.redirects.wandb import sweeps
from stepwell_integrations.redirects.wandb.api import Api
from stepwell_integrations.redirects.wandb.config import Config

_RUNNING = stepwell.Status.RUNNING
_CALLS = """alert define_metric finish link_model log_artifact log_model mark_preempting save
use_artifact use_model watch""".split()  # noqa: SIM905
_POSITIONS = ("entity", "project", "dir", "id", "name", "notes", "tags", "config")
_VALUES = ("Artifact", "Histogram", "Html", "Image", "Object3D", "Table", "Video")


class Run(runs.Run):
    """A run with W&B's rules for steps and saved files."""

    _package = "wandb"
    entity = "local"  # scripts put it in paths, where it is passed over
    job_type = None
    offline = False
    _settings = Unsupported("run.settings")

    def __init__(self, run: stepwell.Run) -> None:
        super().__init__(run)
        vars(self).update(starting_step=run.step, start_time=time.time())

    @property
    def _step(self) -> int:
        return self._run.step

    def log(
        self, data: Mapping[str, Any], step: Any = None, commit: Any = None, sync: Any = None
    ) -> None:
        self._log(data, step, step is None if commit is None else commit)

    @forgiving
    def save(self, glob_str: Any, base_path: Any = None, policy: str = "live") -> list[str]:
        return self._run.save(glob_str, base_path, policy)

    def log_model(self, path: Any, name: str | None = None, aliases: Any = None) -> Any:
        name = name or f"run-{self.id}-{os.path.basename(os.path.abspath(path))}"
        return self.log_artifact(path, name, "model", aliases)

    def use_model(self, name: str) -> str:
        artifact = self.use_artifact(name)
        return str(artifact.file() if len(artifact.manifest) == 1 else artifact.download())

    def project_name(self) -> str:
        return self._run.project

    @property
    def _attach_id(self) -> "Run":
        """What Lightning pickles for a worker, which then logs to this run."""
        return self


_started: list[Run] = []  # as in W&B, the current run is the whole process's


def current_run() -> Any:
    while _started and (run := _started[-1])._run.status is not _RUNNING:
        _started.remove(run)
    return _started[-1] if _started else None


_current = runs.Current("wandb", current_run)
_log_without_run = _current.function("log")


def init(*arguments: Any, **given: Any) -> Run:
    options = _options.gathered(dict(zip(_POSITIONS, arguments, strict=False)) | given)
    if (trial := sweeps.current_trial()) and not trial.runs:
        options = _options.for_trial(options, trial.sweep.id, trial.sweep.project)
    reinit = options.get("reinit", "default")
    if (earlier := current_run()) and earlier._pid == os.getpid() and reinit != "create_new":
        in_notebook = reinit == "default" and "ipykernel" in sys.modules
        if not (in_notebook or reinit in (True, "finish_previous")):
            warn_once(f"wandb.init() returns the open run {earlier.name!r}, as it does in W&B.")
            return earlier  # type: ignore[no-any-return]
        earlier.finish(exit_code=0)
    config = _options.config_of(options, _current.take_early_config())
    run = Run(_start(config, _options.for_stepwell(options)))
    Config.adopt(run.config, trial.settings if trial else {})
    if trial:
        _join(run, trial)
    vars(run).update({name: options[name] for name in ("entity", "job_type") if name in options})
    if job_type := options.get("job_type"):
        run.record_provenance({"job_type": job_type})
    if reinit != "create_new":
        _started.append(run)
    return run


def _join(run: Run, trial: sweeps.Trial) -> None:
    trial.runs.append(run)
    vars(run)["sweep_id"], metric = trial.sweep.id, trial.sweep.metric
    if "name" in metric:
        run.define_metric(metric["name"], goal=metric.get("goal", "minimize"))


def _start(config: object, options: dict[str, Any]) -> stepwell.Run:
    try:
        return stepwell.init(config=config, **options)
    except stepwell.NotFoundError:  # the earlier part is still in W&B
        earlier = options.pop("fork_from", None) or options.get("id")
        stepwell.notify(f"{earlier!r} is not in Stepwell, so its curves start here.")
        options.pop("resume", None)
        return stepwell.init(config=config, **options)


def log(data: Mapping[str, Any], step: Any = None, commit: Any = None, sync: Any = None) -> None:
    if _started and (run := _started[-1])._run.status is _RUNNING:
        run._log(data, step, step is None if commit is None else commit)
    else:
        _log_without_run(data, step, commit)


def update_config(settings: Mapping[str, Any]) -> None:
    """Add a framework's settings to the current run's, where the user has not set them."""
    if run := current_run():
        run.config.setdefaults(settings)


def _attach(attach_id: Run) -> Run:
    _started.append(attach_id)
    return attach_id


def _message(string: object = "", *arguments: Any, **options: Any) -> None:
    warn_once(str(string))


def _figure(val: Any = None) -> Any:
    return val


def _generate_id(length: int = 8) -> str:
    return stepwell.new_run_id()


_SHARED = {
    **{name: getattr(values, name) for name in _VALUES},
    "Audio": values.WandbAudio,
    **{"Run": Run, "RunDisabled": Run, "Api": Api, "Config": stepwell.Config},
    **{"Settings": stepwell.Settings, "AlertLevel": stepwell.AlertLevel, "Plotly": _figure},
    "generate_id": _generate_id,
}
LIBRARY = Library(
    names={
        **{name: _current.function(name) for name in _CALLS},
        **dict.fromkeys(("require", "setup", "teardown", "termlog", "unwatch"), ignore),
        **dict.fromkeys(("termwarn", "termerror"), _message),
        **{"init": init, "log": log, "restore": stepwell.restore, "_attach": _attach},
        **{"sweep": sweeps.sweep, "agent": sweeps.agent},
        "login": lambda *arguments, **options: True,
        "join": _current.function("finish"),
        **_SHARED,
    },
    live=_current.live_names(),
    shared=_SHARED,
    modules={
        "wandb.plot": f"{__name__}.plot",
        **{
            f"wandb.{folder}{name}": f"{__name__}.{name}"
            for name in ("keras", "lightgbm", "sb3", "tensorboard", "xgboost")
            for folder in ("", "integration.")
        },
    },
)
