"""Posts alerts to an address that is itself a credential, so no message may include it."""

import encodings.idna  # noqa: F401 - which the first connection would import
import logging
import time
from contextvars import ContextVar
from typing import Any

import httpcore  # noqa: F401 - which the first request would import
import httpx

import stepwell
from stepwell_integrations.alerts.payloads import payload_for
from stepwell_integrations.protocol import address
from stepwell_integrations.remote import retries
from stepwell_integrations.remote.client import tls_context
from stepwell_integrations.remote.errors import RefusedError, UnavailableError

_HEADERS = {"user-agent": f"stepwell/{stepwell.__version__}"}
_TLS = tls_context()  # on import, so that forks wait for it too
_TRIES = 3
_SECONDS = 4.0  # within the time that a plugin may take over one event as a run ends

# The client logs each address that it calls, and training scripts often turn that level on.
_is_posting = ContextVar("is_posting", default=False)
logging.getLogger("httpx").addFilter(lambda record: not _is_posting.get())


def post(url: str, run: stepwell.Run, alert: stepwell.Alert) -> None:
    """Deliver an alert, or raise a `StepwellError` that says why not. Follows no redirect."""
    deadline = time.monotonic() + _SECONDS
    before = _is_posting.set(True)
    try:
        address.of_server(url)
        payload = payload_for(url, run, alert)
        with httpx.Client(headers=_HEADERS, verify=_TLS) as client:
            retries.patiently(lambda: _try(client, url, payload, deadline), _TRIES, deadline)
    except (ValueError, httpx.InvalidURL):
        raise RefusedError("its address is not a valid http or https URL") from None
    finally:
        _is_posting.reset(before)


def _try(client: httpx.Client, url: str, payload: dict[str, Any], deadline: float) -> None:
    timeout = max(deadline - time.monotonic(), 0.1)
    try:
        with client.stream("POST", url, json=payload, timeout=timeout) as reply:
            fault = f"it answered HTTP {reply.status_code}"
    except httpx.RequestError as error:
        raise UnavailableError(f"it could not be reached ({type(error).__name__})") from None
    retries.raise_if_temporary(reply.status_code, reply.headers, fault)
    if not reply.is_success:
        raise RefusedError(fault)
