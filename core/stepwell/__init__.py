"""Stepwell: a local-first ML experiment tracker that never loses a logged row."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepwell.artifacts.artifact import Artifact
from stepwell.errors import NotFoundError, QueryError, StepwellError, StoreError, UsageError
from stepwell.media.documents import Html, Markdown
from stepwell.media.table import Table
from stepwell.notices import notify, printable
from stepwell.plugins.hookspecs import Collector, Exporter, Importer, Remote, SyncTarget, hookimpl
from stepwell.plugins.host import describe_error
from stepwell.records.model import Alert, AlertLevel, Row, Status
from stepwell.records.traces import Trace
from stepwell.store.location import data_folder, project_names
from stepwell.terminal import print_table
from stepwell.tracking import current as _current
from stepwell.tracking import foreign as _foreign
from stepwell.tracking.config import Config
from stepwell.tracking.current import (
    alert,
    attach,
    finish,
    log,
    log_artifact,
    log_system,
    save,
    use_artifact,
)
from stepwell.tracking.foreign import Settings, define_metric, login, unwatch, util, watch
from stepwell.tracking.names import new_run_id
from stepwell.tracking.run import Run
from stepwell.tracking.starting import init
from stepwell.tracking.summary import Summary
from stepwell.viewing import show

if TYPE_CHECKING:
    from stepwell.importing import import_into, import_runs
    from stepwell.intake.intake import Intake
    from stepwell.intake.run import IncomingRun
    from stepwell.intake.versions import IncomingVersion
    from stepwell.media.audio import Audio
    from stepwell.media.histogram import Histogram
    from stepwell.media.image import Image
    from stepwell.media.video import Video
    from stepwell.outbox.outbox import Outbox
    from stepwell.project import Project, delete_project
    from stepwell.reading.ranking import goal_of
    from stepwell.reading.snapshot import ProjectSnapshot
    from stepwell.reading.views import RunView
    from stepwell.syncing import sync

# Most training scripts use none of these, so `import stepwell` does not wait for them.
_IMPORTED_ON_USE = {
    "Audio": "media.audio",
    "Histogram": "media.histogram",
    "Image": "media.image",
    "IncomingRun": "intake.run",
    "IncomingVersion": "intake.versions",
    "Intake": "intake.intake",
    "Outbox": "outbox.outbox",
    "Project": "project",
    "ProjectSnapshot": "reading.snapshot",
    "RunView": "reading.views",
    "Video": "media.video",
    "goal_of": "reading.ranking",
    "delete_project": "project",
    "import_into": "importing",
    "import_runs": "importing",
    "sync": "syncing",
}

__version__ = "0.1.0"

__all__ = [
    "Alert",
    "AlertLevel",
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
    "import_into",
    "import_runs",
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
        raise _NoRunError(f"No run is open. Call stepwell.init() before using stepwell.{name}.")
    return getattr(current, name)
