"""Raises an error alert when a run fails.

Plugins are called in the order of their names, so `console` and `supervisor` have recorded the last
output by then.
"""

import stepwell
from stepwell import Run, Status

_told: dict[str, str] = {}  # by run id: the exception of an alert that was raised ahead of the end


@stepwell.hookimpl
def stepwell_init_options() -> list[str]:
    return ["alert_on_trouble"]


@stepwell.hookimpl
def stepwell_run_opening(run: Run) -> None:
    if not run.options.get("alert_on_trouble", True):  # for those who watch from outside
        run.record_provenance({"alert_on_trouble": False})


@stepwell.hookimpl
def stepwell_run_ending(run: Run, error: str | None) -> None:
    told = _told.pop(run.id, None)
    if run.status is not Status.FAILED or not run.options.get("alert_on_trouble", True):
        return
    error = error or "No reason was given."
    is_interrupted = error.rstrip().endswith("\nKeyboardInterrupt")  # so its owner is there
    if not (is_interrupted or (told and told in error)):
        _alert(run, "Run failed", error)


def alert_on_exception(run: Run, title: str, exception: BaseException, was_told: bool) -> None:
    """Alert now, unless the failure `was_told` by a worker.

    If the run goes on to fail of this exception, that raises no second alert.
    """
    described = stepwell.describe_error(exception)
    _told[run.id] = described.removesuffix(": ")
    if not was_told:
        _alert(run, title, described)


def _alert(run: Run, title: str, error: str) -> None:
    from stepwell.plugin_api.watching import failure_text

    run.alert(title, failure_text(run, error), "error")
