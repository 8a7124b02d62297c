"""Posts alerts to a webhook. Its address is a credential, so no message may include it."""

import os
import time
from importlib import import_module
from weakref import WeakKeyDictionary

import orjson

import stepwell
from stepwell import Alert, AlertLevel, Run
from stepwell_integrations.alerts.payloads import payload_for

# Together these stay within the time that a plugin may take over one event as a run ends.
_PAUSES = (0.25, 0.75)
_BUDGET = 4.0
_LEVELS = list(AlertLevel)
_BAD_ADDRESS = "its address is not a valid http or https URL"

_warnings: WeakKeyDictionary[Run, set[str]] = WeakKeyDictionary()


@stepwell.hookimpl
def stepwell_run_started(run: Run) -> None:
    """Import now what a post needs: later, a fork could catch the import half done."""
    if _setting(run, "webhook_url"):
        import_module("urllib.request")
        _lowest_level(run)


@stepwell.hookimpl
def stepwell_alert_raised(run: Run, alert: Alert) -> None:
    url = alert.webhook_url or _setting(run, "webhook_url")
    if url and _LEVELS.index(alert.level) >= _lowest_level(run):
        fault = _post(url, run, alert)
        if fault:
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


def _post(url: str, run: Run, alert: Alert) -> str | None:
    """None, or why the alert was not delivered."""
    if not url.lower().startswith(("http://", "https://")):
        return _BAD_ADDRESS
    from http.client import HTTPException, InvalidURL
    from urllib import request
    from urllib.error import HTTPError

    # No handler for redirects, which would turn the POST into a GET.
    opener = request.OpenerDirector()
    for handler in (
        request.ProxyHandler,
        request.HTTPHandler,
        request.HTTPSHandler,
        request.HTTPErrorProcessor,
        request.HTTPDefaultErrorHandler,
    ):
        opener.add_handler(handler())
    headers = {"Content-Type": "application/json", "User-Agent": f"stepwell/{stepwell.__version__}"}
    deadline = time.monotonic() + _BUDGET
    for pause in (*_PAUSES, _BUDGET):
        try:
            message = request.Request(url, orjson.dumps(payload_for(url, run, alert)), headers)
            opener.open(message, timeout=max(deadline - time.monotonic(), 0.1)).close()
        except HTTPError as error:
            error.close()
            fault = f"it answered HTTP {error.code}"
            if error.code < 500 and error.code not in (408, 429):
                break
            pause = max(pause, _seconds(error.headers.get("Retry-After")))
        except (ValueError, InvalidURL):
            return _BAD_ADDRESS
        except (OSError, HTTPException) as error:
            fault = f"it could not be reached ({type(getattr(error, 'reason', error)).__name__})"
        else:
            return None
        if time.monotonic() + pause >= deadline:
            break
        time.sleep(pause)
    return fault


def _seconds(text: str | None) -> float:
    try:
        return float(text or 0)
    except ValueError:
        return 0


def _warn_once(run: Run, message: str) -> None:
    given = _warnings.setdefault(run, set())
    if message not in given:
        given.add(message)
        stepwell.notify(message)
