"""What a redirected program gets for `import trackio`."""

from contextvars import ContextVar
from typing import Any

import stepwell
from stepwell_integrations.redirects import values
from stepwell_integrations.redirects.runs import Current, Run
from stepwell_integrations.redirects.stand_ins import Library, warn_once

# As `trackio.context_vars`, which Transformers and TRL read.
__all__ = ["current_project", "current_run", "current_server", "current_space_id"]

current_run: ContextVar[Run | None] = ContextVar("current_run", default=None)
current_project: ContextVar[str | None] = ContextVar("current_project", default=None)
current_server: ContextVar[None] = ContextVar("current_server", default=None)
current_space_id: ContextVar[None] = ContextVar("current_space_id", default=None)

_CALLS = ("alert", "finish", "log", "log_artifact", "log_system", "use_artifact")
_VALUES = ("Artifact", "Audio", "Histogram", "Html", "Object3D", "Video")
_SAME = """AlertLevel Api Config Image Markdown Settings Table Trace delete_project import_csv
import_tf_events save show""".split()  # noqa: SIM905
_TAKEN = """auto_log_cpu auto_log_gpu capture_console config cpu_log_interval gpu_log_interval
resume webhook_min_level webhook_url""".split()  # noqa: SIM905
_latest: list[Run] = []


def _open_run() -> Run | None:
    run = current_run.get() or next(iter(_latest), None)
    return run if run and run.status is stepwell.Status.RUNNING else None


_current = Current("trackio", _open_run)


def init(project: str, name: str | None = None, group: str | None = None, **given: Any) -> Run:
    for option in sorted(given.keys() - {*_TAKEN, "embed", "private"}):
        if given[option]:
            warn_once(f"Ignoring init({option}=): a redirected run stays with Stepwell.")
    if earlier := current_run.get():
        earlier.finish(exit_code=0)
    options = {key: given[key] for key in _TAKEN if given.get(key) is not None}
    run = Run(stepwell.init(project, name, group=group, **options))
    run.config.setdefaults(_current.take_early_config())
    _latest[:] = [run]
    current_run.set(run)
    current_project.set(project)
    return run


def _publish(*arguments: Any, **options: Any) -> None:
    warn_once("Nothing is published from a redirected program. Use `stepwell sync`.")


_SHARED = {
    **{name: getattr(stepwell, name) for name in _SAME},
    **{name: getattr(values, name) for name in _VALUES},
    "Run": Run,
}
LIBRARY = Library(
    names={
        **{name: _current.function(name) for name in _CALLS},
        **{"init": init, "sync": _publish, "freeze": _publish},
        **_SHARED,
    },
    live=_current.live_names(),
    shared=_SHARED,
    modules={"trackio.context_vars": __name__},
)
