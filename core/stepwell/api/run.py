"""`stepwell.Run`: the kernel's run, with the calls that features add."""

from collections.abc import Mapping
from typing import Any

from stepwell.api.wandb_stubs import RunCalls
from stepwell.features.artifacts.run_calls import ArtifactCalls
from stepwell.features.definitions.run_calls import DefinitionCalls
from stepwell.features.media.run_calls import MediaCalls
from stepwell.kernel.errors import StepwellError, StoreError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import Plugin
from stepwell.kernel.tracking.endings import Ending
from stepwell.kernel.tracking.recorder import Recorder


class Run(ArtifactCalls, DefinitionCalls, MediaCalls, RunCalls):
    """Made by `stepwell.init()`. Safe to use from any thread and from signal handlers.

    A forked child, an unpickled copy and a call after `finish()` can all still log. Such a guest
    gets a journal of its own, and its `finish()` does not end the run.
    """

    def _open(self, plugins: list[Plugin] | None) -> Recorder:
        recorder = super()._open(plugins)
        for plugin in plugins or ():
            plugin.call("run_opening", run=self._inner)
        return recorder

    def _report_ending(self, ending: Ending, finished_at: str) -> None:
        super()._report_ending(ending, finished_at)
        for plugin in self._plugins or ():
            plugin.call("run_ending", run=self._inner, error=ending.reason)

    def _send_to(self, remote: Remote) -> None:
        from stepwell.transfer.outbox import Outbox

        is_fork = self._attempt.fork_step is not None
        remote.start(Outbox(self._location, remote.destination, self.id, self.name, is_fork))

    def _earlier_summary(self) -> Mapping[str, Any]:
        if not self.resumed and self._attempt.fork_step is None:
            return {}
        from stepwell.api.project import Project

        summary: Mapping[str, Any] = {}
        try:
            self.flush(1.0)  # a fork is not known until its first commit
            stored = Project(self.project, self.data_dir).run(self.id)
            summary = stored.summary
            here = {attempt.id for attempt in stored.attempts}
            has_moved = len(here) < 2 or not here.issuperset(self._attempt.resumed_from or ())
            if self.resumed and self._remote and (has_moved or stored.is_partial):
                summary = self._with_values_there(summary, has_moved)
        except (StepwellError, OSError) as error:
            self._encoder.warnings.once("summary", f"The summary lacks earlier attempts: {error}")
        return summary

    def _with_values_there(self, summary: Mapping[str, Any], has_moved: bool) -> Mapping[str, Any]:
        """Add what was logged on other machines. If it `has_moved`, that is the latest."""
        try:
            if not (ask := getattr(self._remote, "summary_of", None)):
                raise StoreError(f"their rows are only at {self._attempt.destination}.")
            there = ask(self.project, self.id)
        except StepwellError:
            if has_moved:
                raise
            return summary
        self._summary_elsewhere = there
        return {**summary, **there} if has_moved else {**there, **summary}
