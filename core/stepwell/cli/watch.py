"""`stepwell watch`: live status, charts and alerts in a terminal."""

import shutil
import sys
import time
from collections.abc import Iterator, Sequence

import click

from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.cli.ranking import shown_status
from stepwell.kernel.errors import BusyError
from stepwell.kernel.notices import printable
from stepwell.kernel.records.model import AlertLevel, Status
from stepwell.reading.causes import ago, cause_of
from stepwell.reading.divergence import losses_first
from stepwell.reading.globs import expand, is_glob
from stepwell.reading.polling import RunCurves
from stepwell.reading.views import RunView

_COLOURS = ("cyan", "yellow", "magenta", "green", "blue", "red")
_ALERT_COLOURS = {AlertLevel.WARN: "yellow", AlertLevel.ERROR: "red"}
_MAX_ALERTS = 4
_MAX_CHARTS = 4
_MAX_POINTS = 2000

Line = list[tuple[str, str]]  # pieces of text, each with a style


@click.command()
@options.project_option
@click.option("--run", "-r", "names", multiple=True, help="[default: live runs, else the latest]")
@click.option("--metric", "-m", "metrics", multiple=True, help="[default: losses first]")
@click.option("--interval", type=click.FloatRange(0.1, 3600), default=2.0, help="In seconds.")
@click.option("--once", is_flag=True, help="Print one screen and stop, as in a pipe.")
def watch(
    project: Project, names: tuple[str, ...], metrics: tuple[str, ...], interval: float, once: bool
) -> None:
    """Live charts, alerts and run status. Ctrl-C stops it."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    screen = _Screen(project, [options.named_run(project, name).id for name in names], metrics)

    def frame() -> Text:
        return Text("\n", no_wrap=True).join(Text.assemble(*line) for line in screen.lines())

    if once or not sys.stdout.isatty():
        Console().print(frame(), no_wrap=True)
        return
    with Live(frame(), auto_refresh=False, screen=True) as live:
        while True:
            try:
                time.sleep(interval)
                live.update(frame(), refresh=True)
            except BusyError:
                continue
            except KeyboardInterrupt:
                return


class _Screen:
    def __init__(self, project: Project, run_ids: Sequence[str], metrics: Sequence[str]) -> None:
        self._project = project
        self._run_ids = run_ids
        self._metrics = metrics
        self._curves: dict[str, RunCurves] = {}

    def lines(self) -> list[Line]:
        runs, total = self._runs()
        title = f"{printable(self._project.name)}: {len(runs)} of {total:,} runs"
        head = [[(title, "bold"), (time.strftime("  %X"), "dim")], *self._statuses(runs)]
        alerts = list(self._alerts(runs))
        columns, rows = shutil.get_terminal_size()
        return [*head, *self._charts(runs, columns, rows - len(head) - len(alerts)), *alerts]

    def _runs(self) -> tuple[list[RunView], int]:
        every = self._project.runs()
        if self._run_ids:
            return [run for run in every if run.id in self._run_ids], len(every)
        live = {run.id for run in every if run.status is Status.RUNNING}
        # A run that was on the screen stays when it ends: how it ended is what one waits to see.
        shown = [run for run in every if run.id in live or run.id in self._curves] or every
        shown = sorted(shown, key=lambda run: (run.id in live, options.last_started(run)))
        chosen = {run.id for run in shown[-len(_COLOURS) :]}
        return [run for run in every if run.id in chosen], len(every)

    def _statuses(self, runs: list[RunView]) -> Iterator[Line]:
        width = max((len(printable(run.name)) for run in runs), default=0)
        last_rows = self._project.last_row_times(runs)
        for index, run in enumerate(runs):
            troubled = run.diverged or run.status in (Status.FAILED, Status.CRASHED)
            error = cause_of(run.error, run.status) or ""
            yield [
                (f"● {printable(run.name):{width}}  ", _COLOURS[index % len(_COLOURS)]),
                (f"{shown_status(run):8}", "bold red" if troubled else ""),
                ("" if run.last_step is None else f"  step {run.last_step:,}", ""),
                (f"  last row {since}" if (since := ago(last_rows[run.id])) else "", "dim"),
                (f"  {printable(error)}", "red"),
            ]

    def _alerts(self, runs: list[RunView]) -> Iterator[Line]:
        for run, alert in self._project.alerts(runs)[-_MAX_ALERTS:]:
            text = f"{alert.timestamp[11:19]}Z {alert.level} {run.name}: {alert.title}"
            style = _ALERT_COLOURS.get(alert.level, "")
            yield [(printable(text), style), (f"  {printable(alert.text or '')}", "dim")]

    def _charts(self, runs: list[RunView], columns: int, rows: int) -> Iterator[Line]:
        from stepwell.cli.charts import chart

        keys = self._keys(runs, room=max(rows // 8, 1))
        known = {each.version for each in self._curves.values()}
        self._curves |= self._project.curves(runs, keys, _MAX_POINTS, known=known)
        for key in keys:
            curves = [
                (self._curves[run.id].series.get(key), _COLOURS[index % len(_COLOURS)])
                for index, run in enumerate(runs)
            ]
            yield from chart(printable(key), curves, columns, min(max(rows // len(keys), 5), 16))

    def _keys(self, runs: list[RunView], room: int) -> list[str]:
        """Choose the keys that were named, or else of those that match as many as fit."""
        if not self._metrics:
            return _likely_keys(runs)[: min(room, _MAX_CHARTS)]
        if not any(map(is_glob, self._metrics)):
            return list(self._metrics)
        return expand(self._metrics, _likely_keys(runs))[: max(room, len(self._metrics))]


def _likely_keys(runs: list[RunView]) -> list[str]:
    stats = ((key, run.stats(key)) for run in runs for key in run.summary)
    keys = {key: None for key, s in stats if s and (s.min is not None or s.non_finite)}
    return losses_first(keys)
