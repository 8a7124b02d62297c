"""`stepwell.show()`, which a plugin carries out."""

from typing import Any

from stepwell.kernel.errors import NotFoundError
from stepwell.kernel.hooks.host import installed_plugins, provided


def show(project: str | None = None, **options: Any) -> Any:
    """Serve the dashboard: inline in a notebook, and in a script until Ctrl-C.

    The options are `dir`, `lake`, `host`, `port`, `open_browser` and `block_thread`. The result
    is the server, with `url` and `close()`.
    """
    viewers = provided(installed_plugins(), "viewers")
    if "dashboard" not in viewers:
        raise NotFoundError("No plugin provides the dashboard. See `stepwell list plugins`.")
    return viewers["dashboard"](project, **options)
