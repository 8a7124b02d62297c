"""`wandb.Api`, which reads what Stepwell has stored."""

import os
from typing import Any

import stepwell
from stepwell_integrations.redirects.stand_ins import Unsupported
from stepwell_integrations.redirects.values import Artifact


class Api(stepwell.Api):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()

    def runs(self, path: str | None = None, filters: Any = None, **options: Any) -> Any:  # type: ignore[override]
        if filters or options.get("order"):  # to pass over these would be a wrong answer
            raise stepwell.UsageError("Api.runs() takes no filters or order here. Use a loop.")
        return super().runs(path or _project())

    def artifact(self, name: str, type: str | None = None) -> Any:
        *owners, version = name.split("/")
        project = stepwell.Project(owners[-1] if owners else _project())
        return Artifact.adopt(project.artifact(version))

    def __getattr__(self, name: str) -> Any:
        return getattr(Unsupported("Api"), name)


def _project() -> str:
    default = os.environ.get("WANDB_PROJECT") or os.environ.get("STEPWELL_PROJECT", "default")
    return stepwell.run.project if stepwell.run else default
