"""`stepwell.redirect()`, which a plugin carries out."""

from collections.abc import Callable

from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.hooks.host import installed_plugins, provided


def redirect(*libraries: str) -> None:
    """Send the calls made to "wandb", "trackio" or "tensorboard" to Stepwell, from now on.

    That holds for this process and for those that it starts.
    """
    known = installed_redirects()
    if not libraries:
        raise UsageError(f"Name what to redirect: {', '.join(known)}.")
    for name in libraries:
        if name not in known:
            raise UsageError(str(not_found("redirect", name, known)))
    for name in libraries:
        known[name]()


def installed_redirects() -> dict[str, Callable[..., None]]:
    return provided(installed_plugins(), "redirects")
