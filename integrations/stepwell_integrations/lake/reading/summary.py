"""Works out one run's summary from a lake, for a machine that has resumed it."""

from tempfile import TemporaryDirectory
from typing import Any

import stepwell
from stepwell_integrations.lake import catalog
from stepwell_integrations.lake.reading.runs import Fetcher
from stepwell_integrations.lake.store import Store


def summary_of(store: Store, project: str, run_id: str) -> dict[str, Any]:
    """Read the rows, since a node that vanished may have sent more than its summaries cover."""
    with TemporaryDirectory(prefix="stepwell-") as folder:
        with stepwell.Intake(project, folder, restore=True) as intake:
            fetcher = Fetcher(store, project, intake, None)
            faults = fetcher.bring(catalog.lineage(store, project, run_id), ["metrics"])
        if faults:
            raise stepwell.StoreError(next(iter(faults.values())))
        return stepwell.Project(project, folder).run(run_id).summary
