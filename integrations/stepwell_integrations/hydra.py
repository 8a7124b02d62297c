"""Logging from Hydra: a run for each job, and a group for each multirun."""

from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback  # type: ignore[import-not-found,unused-ignore]
from omegaconf import OmegaConf

import stepwell

__all__ = ["StepwellCallback"]


class StepwellCallback(Callback):  # type: ignore[misc,unused-ignore]
    """Makes a run current during each job. The options are those of `stepwell.init`."""

    def __init__(self, project: str | None = None, **options: Any) -> None:
        plain: Any = OmegaConf.to_container(OmegaConf.create(options), resolve=True)
        # A job may change the working folder.
        self._options = {**plain, "project": project, "dir": stepwell.data_folder(plain.get("dir"))}
        self._run: stepwell.Run | None = None

    def on_job_start(self, config: Any, **keywords: Any) -> None:
        hydra = config.hydra
        is_sweep = hydra.mode is not None and hydra.mode.name == "MULTIRUN"
        labels: dict[str, Any] = {
            "name": ",".join(filter(_is_plain, hydra.overrides.task)) or hydra.job.name,
            "group": Path(hydra.sweep.dir).as_posix() if is_sweep else None,
            "config": OmegaConf.masked_copy(config, [key for key in config if key != "hydra"]),
        }
        self._run = stepwell.init(**labels | self._options)

    def on_job_end(self, config: Any, job_return: Any, **keywords: Any) -> None:
        run, self._run = self._run, None
        if run is not None:
            has_failed = job_return.status.name == "FAILED"
            run.finish(error=job_return._return_value if has_failed else None)


def _is_plain(override: str) -> bool:
    """Tell that an override holds no credential, which must stay out of a run's name."""
    return override in stepwell.describe_error(Exception(override))
