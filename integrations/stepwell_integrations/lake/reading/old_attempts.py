"""Works out the attempts of a run in an old export, which says only who wrote each row."""

from itertools import pairwise

import stepwell
from stepwell.plugin_api.records import Records
from stepwell_integrations.lake.catalog import LakeRun


class OldAttempts:
    """Writers that followed one another in time are taken for a run and its resumes."""

    def __init__(self, run: LakeRun) -> None:
        self._run = run
        self._spans: dict[str, tuple[str, str]] = {}

    def see(self, records: Records) -> None:
        """Take one file's records, which have one writer."""
        if not self._run.writers and records.kind == "metrics" and records.ids:
            writer, dash, _ = (records.log_ids[0] or "").partition("-")
            if dash and len(writer) == 16:
                times = [*self._spans.get(writer, ()), *records.timestamps]
                self._spans[writer] = min(times), max(times)

    def add_to(self, incoming: stepwell.IncomingRun, intake: stepwell.Intake) -> None:
        run, spans = self._run.run, sorted((span, writer) for writer, span in self._spans.items())
        if len(spans) < 2 or any(a[1] >= b[0] for (a, _), (b, _) in pairwise(spans)):
            return
        for (first, last), writer in spans:
            is_last = writer == spans[-1][1]
            status, error = (run.status, run.error) if is_last else ("crashed", None)
            incoming.add_attempt(writer, status, first, last, error=error, writers=[writer])
        intake.note(
            f"Run {run.name!r} is from an old export. Its {len(spans)} writers are taken for "
            "resumes, each of which replaces the points that it goes over again."
        )
