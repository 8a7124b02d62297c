"""The Hub client's errors, as one line with the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import responses

from huggingface_hub import errors

import stepwell
from stepwell_integrations.remote.hub_client import is_network_error

_LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN, with a token that has access."
_MAKE_ROOM = "Free some storage on the Hub or raise its quota, or publish a smaller project."
_FIXES = {
    401: _LOG_IN,
    402: "A live Space needs a paid plan. A static one, without --sdk docker, is free.",
    403: _LOG_IN,
    404: f"Check the name. {_LOG_IN}",
    412: "Someone else has just changed it. Run the command again.",
    413: _MAKE_ROOM,
}
_AGAIN = "Run the command again later; what has arrived is not sent twice."


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except stepwell.StepwellError:
        raise
    except Exception as error:
        if any(isinstance(each, errors.OfflineModeIsEnabled) for each in (error, error.__cause__)):
            raise stepwell.UsageError("HF_HUB_OFFLINE is set. Unset it to use the Hub.") from None
        if message := _explanation(error):
            raise stepwell.StepwellError(message) from None
        raise


def _explanation(error: Exception) -> str | None:
    cause = stepwell.describe_error(error).partition("\n")[0]
    if is_network_error(error) or isinstance(error, errors.LocalEntryNotFoundError | TimeoutError):
        return f"Cannot reach the Hub ({cause}). {_AGAIN}"
    for each in (error, error.__cause__):  # a failed upload wraps the Hub's answer
        if isinstance(each, errors.HfHubHTTPError):
            return _refusal(each.response.status_code, each.server_message)
    if isinstance(error, RuntimeError | ValueError):  # a failed upload, or a name that it refuses
        return f"The Hub's client failed ({cause})."
    return None


def _refusal(status: int, message: str | None) -> str:
    cause = (message or responses.get(status, "")).partition("\n")[0]
    is_full = status == 403 and re.search(r"(?i)storage|quota", cause)
    fix = _MAKE_ROOM if is_full else _FIXES.get(status, _AGAIN)
    return f"The Hub answered {status} ({cause}). {fix}"
