"""Stepwell: a local-first ML experiment tracker that never loses a logged row."""

import sys as _sys
from importlib import import_module
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING, Any

from stepwell.api import current as _current
from stepwell.api import wandb_stubs as _foreign
from stepwell.api.current import (
    alert,
    attach,
    finish,
    log,
    log_artifact,
    log_system,
    restore,
    save,
    use_artifact,
)
from stepwell.api.redirecting import redirect
from stepwell.api.run import Run
from stepwell.api.starting import init
from stepwell.api.viewing import show
from stepwell.api.wandb_stubs import Settings, login, unwatch, util, watch
from stepwell.features.definitions.run_calls import define_metric
from stepwell.features.media.table import Table
from stepwell.features.traces.trace import Trace
from stepwell.kernel.errors import NotFoundError, QueryError, StepwellError, StoreError, UsageError
from stepwell.kernel.hooks.hookspecs import (
    Collector,
    Exporter,
    Importer,
    Remote,
    SyncTarget,
    hookimpl,
)
from stepwell.kernel.hooks.host import describe_error
from stepwell.kernel.notices import notify, printable
from stepwell.kernel.records.model import Alert, AlertLevel, Row, Status
from stepwell.kernel.storage.location import data_folder, project_names
from stepwell.kernel.tracking.config import Config
from stepwell.kernel.tracking.names import new_run_id
from stepwell.kernel.tracking.summary import Summary

if TYPE_CHECKING:
    from stepwell.api.importing import import_into, import_runs
    from stepwell.api.project import Project, delete_project
    from stepwell.api.snapshot import ProjectSnapshot
    from stepwell.api.syncing import sync
    from stepwell.api.trackio_calls import Api, import_csv, import_tf_events
    from stepwell.features.artifacts.artifact import Artifact
    from stepwell.features.artifacts.incoming import IncomingVersion
    from stepwell.features.code.repositories import repository_of
    from stepwell.features.media.audio import Audio
    from stepwell.features.media.documents import Html, Markdown
    from stepwell.features.media.histogram import Histogram
    from stepwell.features.media.image import Image
    from stepwell.features.media.object3d import Object3D
    from stepwell.features.media.video import Video
    from stepwell.reading.goals import goal_of
    from stepwell.reading.views import RunView
    from stepwell.terminal import print_table
    from stepwell.transfer.incoming_run import IncomingRun
    from stepwell.transfer.intake import Intake
    from stepwell.transfer.outbox import Outbox

# Most training scripts use none of these, so `import stepwell` does not wait for them.
_IMPORTED_ON_USE = {
    "Api": "api.trackio_calls",
    "import_csv": "api.trackio_calls",
    "import_tf_events": "api.trackio_calls",
    "Object3D": "features.media.object3d",
    "Artifact": "features.artifacts.artifact",
    "Html": "features.media.documents",
    "Markdown": "features.media.documents",
    "print_table": "terminal",
    "Audio": "features.media.audio",
    "Histogram": "features.media.histogram",
    "Image": "features.media.image",
    "IncomingRun": "transfer.incoming_run",
    "IncomingVersion": "features.artifacts.incoming",
    "Intake": "transfer.intake",
    "Outbox": "transfer.outbox",
    "Project": "api.project",
    "ProjectSnapshot": "api.snapshot",
    "RunView": "reading.views",
    "Video": "features.media.video",
    "repository_of": "features.code.repositories",
    "goal_of": "reading.goals",
    "delete_project": "api.project",
    "import_into": "api.importing",
    "import_runs": "api.importing",
    "sync": "api.syncing",
}

__version__ = "0.2.0"

__all__ = [
    "Alert",
    "AlertLevel",
    "Api",
    "Artifact",
    "Audio",
    "Collector",
    "Config",
    "Exporter",
    "Histogram",
    "Html",
    "Image",
    "Importer",
    "IncomingRun",
    "IncomingVersion",
    "Intake",
    "Markdown",
    "NotFoundError",
    "Object3D",
    "Outbox",
    "Project",
    "ProjectSnapshot",
    "QueryError",
    "Remote",
    "Row",
    "Run",
    "RunView",
    "Settings",
    "Status",
    "StepwellError",
    "StoreError",
    "Summary",
    "SyncTarget",
    "Table",
    "Trace",
    "UsageError",
    "Video",
    "alert",
    "attach",
    "data_folder",
    "define_metric",
    "delete_project",
    "describe_error",
    "finish",
    "goal_of",
    "hookimpl",
    "import_csv",
    "import_into",
    "import_runs",
    "import_tf_events",
    "init",
    "log",
    "log_artifact",
    "log_system",
    "login",
    "new_run_id",
    "notify",
    "print_table",
    "printable",
    "project_names",
    "redirect",
    "repository_of",
    "restore",
    "save",
    "show",
    "sync",
    "unwatch",
    "use_artifact",
    "util",
    "watch",
]

run: Run | None
config: Config
summary: Summary


class _NoRunError(UsageError, AttributeError):
    """Also an AttributeError, so that `hasattr(stepwell, "config")` answers."""


def __dir__() -> list[str]:
    return [*globals().keys() | _IMPORTED_ON_USE]


def __getattr__(name: str) -> Any:
    """`stepwell.run`, `.config` and `.summary` follow the current run."""
    if module := _IMPORTED_ON_USE.get(name):
        return globals().setdefault(name, getattr(import_module(f"stepwell.{module}"), name))
    if name not in ("run", "config", "summary"):
        advice = f". {_foreign.ADVICE[name]}" if name in _foreign.ADVICE else ""
        raise AttributeError(f"module 'stepwell' has no attribute {name!r}{advice}")
    current = _current.current_run()
    if name == "run":
        return current
    if current is None:
        if name in _assigned:
            return _assigned[name]
        raise _NoRunError(f"No run is open. Call stepwell.init() before using stepwell.{name}.")
    return getattr(current, name)


class _Package(_ModuleType):
    """Keeps `stepwell.config = {...}`, a habit from W&B, from hiding later runs' configs."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("config", "summary"):
            super().__setattr__(name, value)
            return
        _assigned[name] = value
        if (current := _current.current_run()) and value is not getattr(current, name):
            getattr(current, name).update(value)

    def __delattr__(self, name: str) -> None:
        if _assigned.pop(name, None) is None:
            super().__delattr__(name)


_assigned: dict[str, Any] = {}
_sys.modules[__name__].__class__ = _Package
