"""For plugins that serve runs or send them: both ends of `Remote`."""

from pathlib import Path
from typing import Any

from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.state import clock
from stepwell.kernel.storage.location import Location, check_project_name
from stepwell.kernel.tracking import resuming
from stepwell.transfer.outbox import ArtifactEntry, Upload
from stepwell.transfer.waiting import Waiting

__all__ = ["ArtifactEntry", "Upload", "Waiting", "find_run"]


def find_run(folder: Path, project: str, id: str | None, name: str | None) -> dict[str, Any] | None:
    """Answer `Remote.find_run` from a data folder, in JSON's types."""
    check_project_name(project, folder)
    found = resuming.find_run(Location(folder, project), id, name)
    if found is None:
        return None
    fields = {**found._asdict(), "clock": list(found.clock), "time": clock.now()}
    return dict(spell_floats(fields))
