"""The Hub client's errors, as one line with the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import errors

import stepwell

_LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN, with a token that has access."
_FIXES = {
    401: _LOG_IN,
    402: "A live Space needs a paid plan. A static one, without --sdk docker, is free.",
    403: _LOG_IN,
    404: f"Check the name. {_LOG_IN}",
    412: "Someone else has just changed it. Run the command again.",
}
_AGAIN = "Run the command again later; what has arrived is not sent twice."


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        cause = (error.server_message or error.response.reason_phrase).partition("\n")[0]
        message = f"The Hub answered {status} ({cause}). {_FIXES.get(status, _AGAIN)}"
        raise stepwell.StepwellError(message) from None
    except errors.OfflineModeIsEnabled:
        raise stepwell.UsageError("HF_HUB_OFFLINE is set. Unset it to use the Hub.") from None
    except (httpx2.HTTPError, errors.LocalEntryNotFoundError, TimeoutError) as error:
        cause = stepwell.describe_error(error).partition("\n")[0]
        raise stepwell.StepwellError(f"Cannot reach the Hub ({cause}). {_AGAIN}") from None
    except stepwell.StepwellError:
        raise
    except (RuntimeError, ValueError) as error:  # a failed upload, or a name that it refuses
        cause = stepwell.describe_error(error).partition("\n")[0]
        raise stepwell.StepwellError(f"The Hub's client failed ({cause}).") from None
