"""The run that a redirected program holds."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import stepwell
from stepwell_integrations.redirects.imports import package_of_run
from stepwell_integrations.redirects.stand_ins import Unsupported, forgiving, ignore, warn_once
from stepwell_integrations.redirects.values import Artifact, artifact_name

_FORGIVING = ("alert", "define_metric", "log_system")


class Run:
    """A `stepwell.Run` on which a call that is not supported only warns."""

    _run: stepwell.Run
    _package = "trackio"
    _space_id = None
    _label = mark_preempting = staticmethod(ignore)

    def __init__(self, run: stepwell.Run) -> None:
        calls = {name: forgiving(getattr(run, name)) for name in _FORGIVING}
        vars(self).update(calls, _run=run, _log=run.log, _pid=os.getpid())
        package_of_run[run.id] = self._package

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._run, name, Unsupported(f"run.{name}"))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "summary":
            self._run.summary.update(value)
        else:
            setattr(self._run, name, value)

    def log(self, *arguments: Any, **options: Any) -> None:
        self._log(*arguments, **options)

    @forgiving
    def log_artifact(
        self,
        artifact_or_path: Any,
        name: str | None = None,
        type: str | None = None,
        aliases: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
        overwrite: bool = False,
    ) -> Any:
        if isinstance(artifact_or_path, stepwell.Artifact):
            name = type = None
        aliases = [aliases] if isinstance(aliases, str) else aliases or ()
        return Artifact.adopt(
            self._run.log_artifact(
                artifact_or_path,
                name and artifact_name(name),
                type,
                [artifact_name(alias) for alias in aliases],
                overwrite,
                tags,
            )
        )

    def use_artifact(self, artifact_or_name: Any, type: str | None = None, **options: Any) -> Any:
        """Raise if there is no such version: training cannot go on without its input."""
        if isinstance(artifact_or_name, str):
            artifact_or_name = "/".join(artifact_or_name.split("/")[-2:])  # without the entity
        return Artifact.adopt(self._run.use_artifact(artifact_or_name, type))

    def finish(self, *arguments: Any, **options: Any) -> None:
        self._run.finish(*arguments, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._run.__exit__(kind, error, traceback)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._run,)

    def __repr__(self) -> str:
        return repr(self._run)


class Current:
    """A tracker's current run, and the functions of its module that act on that run."""

    def __init__(self, package: str, find: Callable[[], Run | None]) -> None:
        self._package = package
        self._find = find
        self._early_config = stepwell.Config({}, ignore)

    def function(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            if (run := self._find()) is not None:
                return getattr(run, name)(*arguments, **options)
            if name in ("use_artifact", "use_model"):
                raise stepwell.UsageError(f"Call {self._package}.init() before {name}().")
            if name != "finish":
                warn_once(f"Ignoring {self._package}.{name}(), since no run is open.")
            return None

        call.__name__ = call.__qualname__ = name
        return call

    def live_names(self) -> Mapping[str, Callable[[], Any]]:
        return {
            "run": self._find,
            "config": lambda: run.config if (run := self._find()) else self._early_config,
            "summary": lambda: run.summary if (run := self._find()) else {},
        }

    def take_early_config(self) -> dict[str, Any]:
        """Hand over, once, what was set on `config` while no run was open."""
        settings = dict(self._early_config)
        self._early_config.clear()
        return settings
