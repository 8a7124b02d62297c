"""For plugins that list runs without their rows: summaries that travel, and where they go."""

from stepwell.api.snapshot import ProjectSnapshot
from stepwell.reading import absent
from stepwell.reading.absent import RowsAbsentError, covered_rows
from stepwell.reading.summaries import packed_summaries
from stepwell.transfer.listing import Listed, Listing

__all__ = ["Listed", "Listing", "RowsAbsentError", "covered_rows", "portable"]


def portable(snapshot: ProjectSnapshot) -> dict[str, str]:
    """Give, by run id, a text from which another folder can summarise the run."""
    metrics, system = (
        packed_summaries(snapshot._reading.metrics(system), snapshot.runs)
        for system in (False, True)
    )
    return {run_id: absent.portable_text(metrics[run_id], system[run_id]) for run_id in metrics}
