"""The part of `Project` that tells what a run printed and which code it ran."""

from typing import TYPE_CHECKING

from stepwell.api.answers import Answers, RunLike, Runs
from stepwell.api.plugin_data import PluginData
from stepwell.features.code.records import CODE
from stepwell.kernel.state.runs import run_condition

if TYPE_CHECKING:
    from stepwell.features.code.differences import RunDiff
    from stepwell.features.code.snapshots import CodeSnapshot
    from stepwell.features.console.reading import ConsolePage


class ConsoleAndCode(Answers, PluginData):
    def console(self, run: RunLike, search: str | None = None, last: int | None = None) -> str:
        """Read what a run printed: all of it, the lines that hold `search`, or the `last` few."""
        return self.console_page(run, search=search, last=last).text

    def console_page(
        self, run: RunLike, after: int = 0, search: str | None = None, last: int | None = None
    ) -> "ConsolePage":
        """Read output as lines. To follow a run, pass each page's `after` to the next call."""
        from stepwell.features.console.reading import read_page

        with self._source.open() as reading:
            return read_page(reading.db, reading.location, reading.find(run), after, search, last)

    def code(self, run: RunLike) -> "CodeSnapshot | None":
        """Read the source that a run's latest snapshot holds, if it has one."""
        from stepwell.features.code.snapshots import load

        records = self.records(CODE, run)
        return load(self._source.location, records[-1].fields) if records else None

    def diff(self, a: RunLike, b: RunLike) -> "RunDiff":
        """Tell how the launch, config, packages and code of `b` differ from those of `a`."""
        from stepwell.features.code.differences import diff

        runs = self.run(a), self.run(b)
        return diff(runs, list(map(self.code, runs)))

    def last_row_times(self, runs: Runs = None) -> dict[str, str | None]:
        """Tell when each run last logged a row, by run id."""
        times = {}
        with self._source.open() as reading:
            for run in reading.find_all(runs):
                condition, arguments = run_condition(run)
                query = f"SELECT max(timestamp) FROM metrics WHERE {condition}"
                (times[run.id],) = reading.db.execute(query, arguments).fetchone()
        return times
