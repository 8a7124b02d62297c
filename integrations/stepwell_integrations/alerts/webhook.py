"""Decides which alerts go to which webhook."""

import os
from importlib import import_module
from weakref import WeakKeyDictionary

import stepwell
from stepwell import Alert, AlertLevel, Run

_LEVELS = list(AlertLevel)

_warnings: WeakKeyDictionary[Run, set[str]] = WeakKeyDictionary()


@stepwell.hookimpl
def stepwell_init_options() -> list[str]:
    return ["webhook_url", "webhook_min_level"]


@stepwell.hookimpl
def stepwell_run_started(run: Run) -> None:
    """Check the settings, and load the lock now, while forks still wait for plugins."""
    if _setting(run, "webhook_url"):
        import_module("stepwell_integrations.remote.import_lock")
        _lowest_level(run)


@stepwell.hookimpl
def stepwell_alert_raised(run: Run, alert: Alert) -> None:
    url = alert.webhook_url or _setting(run, "webhook_url")
    if url and _LEVELS.index(alert.level) >= _lowest_level(run):
        from stepwell_integrations.remote.import_lock import import_lock

        with import_lock:
            from stepwell_integrations.alerts.posting import post
        try:
            post(url, run, alert)
        except stepwell.StepwellError as fault:
            _warn_once(run, f"The webhook did not get an alert: {fault}. The alert is stored.")


def _setting(run: Run, name: str) -> str | None:
    variables = (os.environ.get(f"{tool}_{name.upper()}") for tool in ("STEPWELL", "TRACKIO"))
    value = run.options.get(name, next(filter(None, variables), None))
    return str(value).strip() if value else None


def _lowest_level(run: Run) -> int:
    name = (_setting(run, "webhook_min_level") or "info").lower().replace("warning", "warn")
    if name in _LEVELS:
        return _LEVELS.index(AlertLevel(name))
    _warn_once(run, "webhook_min_level is info, warn or error. Every alert is being sent.")
    return 0


def _warn_once(run: Run, message: str) -> None:
    given = _warnings.setdefault(run, set())
    if message not in given:
        given.add(message)
        stepwell.notify(message)
