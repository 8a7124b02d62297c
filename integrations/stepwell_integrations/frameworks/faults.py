"""Keeps a fault in an adapter from stopping training."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import stepwell

Parameters = ParamSpec("Parameters")


def guarded(hook: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Warn once of an unexpected error. Stepwell's own errors name a mistake, so they pass."""
    warned = False

    @wraps(hook)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> None:
        nonlocal warned
        try:
            hook(*arguments, **keywords)
        except stepwell.StepwellError:
            raise
        except Exception as error:  # noqa: BLE001
            if not warned:
                warned = True
                stepwell.notify(
                    f"{hook.__qualname__} raised {stepwell.describe_error(error)}. "
                    "Training carries on."
                )

    return call
