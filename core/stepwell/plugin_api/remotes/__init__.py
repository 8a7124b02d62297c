"""For plugins that serve runs or send them: both ends of `Remote`."""

from pathlib import Path
from typing import Any

from stepwell.kernel.hooks.remotes import is_lake
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.state.succession import StoredAttempt
from stepwell.kernel.storage.location import Location, check_project_name
from stepwell.kernel.tracking import resuming
from stepwell.transfer.contents import Contents, LocalState, RowIndex
from stepwell.transfer.merged_state import MergedState
from stepwell.transfer.outbox import ArtifactEntry, Upload
from stepwell.transfer.waiting import Waiting

__all__ = [
    "ArtifactEntry",
    "Contents",
    "LocalState",
    "MergedState",
    "RowIndex",
    "StoredAttempt",
    "StoredRun",
    "Upload",
    "Waiting",
    "find_run",
    "is_lake",
]


def find_run(folder: Path, project: str, id: str | None, name: str | None) -> dict[str, Any] | None:
    """Answer `Remote.find_run` from a data folder, in JSON's types."""
    check_project_name(project, folder)
    found = resuming.find_run(Location(folder, project), id, name)
    return found and resuming.as_answer(found)
