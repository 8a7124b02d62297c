"""`wandb.Api`, which reads what Stepwell has stored."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import stepwell
from stepwell_integrations.redirects.stand_ins import Unsupported
from stepwell_integrations.redirects.values import Artifact

_CLASH = "__trackio_key__"  # before a key such as `step`, which is also the name of a column


class ApiRun:
    """A stored run, with W&B's ways to read its history."""

    def __init__(self, run: Any) -> None:
        self._run = run

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._run, name)

    def __repr__(self) -> str:
        return repr(self._run)

    def history(
        self,
        samples: int = 500,
        keys: Sequence[str] | None = None,
        x_axis: str = "_step",
        pandas: bool = True,
        stream: str = "default",
    ) -> Any:
        """Give every step, of which W&B would give a sample."""
        if stream != "default":
            raise stepwell.UsageError("Use stepwell.Project(...).history(system=True) for these.")
        rows = list(self.scan_history(keys and [x_axis, *keys]))
        if not pandas:
            return rows
        from pandas import DataFrame  # type: ignore[import-untyped,unused-ignore]

        return DataFrame.from_records(rows)

    def scan_history(
        self,
        keys: Sequence[str] | None = None,
        page_size: int | None = None,
        min_step: int | None = None,
        max_step: int | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Give a row for each step, or for each that has all of `keys`."""
        for step, row in sorted(self._rows_by_step().items()):
            is_within = (min_step is None or step >= min_step) and (
                max_step is None or step < max_step
            )
            if is_within and all(key in row for key in keys or ()):
                yield {key: row[key] for key in keys} if keys else row

    def _rows_by_step(self) -> dict[int, dict[str, Any]]:
        table = stepwell.Project(self.project).history(self.id)
        began = datetime.fromisoformat(self.created_at).timestamp()
        rows: dict[int, dict[str, Any]] = {}
        for row in table.drop_columns(["run_id", "run_name"]).to_pylist():
            step, time = row.pop("step"), row.pop("timestamp").timestamp()
            merged = rows.setdefault(step, {"_step": step})
            merged |= {k.removeprefix(_CLASH): v for k, v in row.items() if v is not None}
            merged |= {"_timestamp": time, "_runtime": time - began}
        return rows


class Api(stepwell.Api):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()

    def runs(self, path: str | None = None, filters: Any = None, **options: Any) -> Any:  # type: ignore[override]
        if filters or options.get("order"):  # to pass over these would be a wrong answer
            raise stepwell.UsageError("Api.runs() takes no filters or order here. Use a loop.")
        return list(map(ApiRun, super().runs(path or _project())))

    def run(self, path: str) -> Any:
        return ApiRun(super().run(path))

    def artifact(self, name: str, type: str | None = None) -> Any:
        *owners, version = name.split("/")
        project = stepwell.Project(owners[-1] if owners else _project())
        return Artifact.adopt(project.artifact(version))

    def __getattr__(self, name: str) -> Any:
        return getattr(Unsupported("Api"), name)


def _project() -> str:
    default = os.environ.get("WANDB_PROJECT") or os.environ.get("STEPWELL_PROJECT", "default")
    return stepwell.run.project if stepwell.run else default
