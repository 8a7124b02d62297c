"""Asks the plugins for the server that an address names."""

import os
from itertools import product

from stepwell.kernel.errors import UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import installed_plugins, provided

_OPTIONS = ("space_id", "server_url")  # of two variables, Trackio too follows the first


def chosen_remote(**given: str | None) -> Remote | None:
    """The server of a new run. An empty argument keeps it local, whatever the environment says."""
    if all(given.values()):
        raise UsageError("A run goes to one place. Pass server_url= or space_id=, not both.")
    if any(address is not None for address in given.values()):
        return next((_connect(o, str(address)) for o, address in given.items() if address), None)
    for tool, option in product(("STEPWELL", "TRACKIO"), _OPTIONS):
        if address := os.environ.get(variable := f"{tool}_{option.upper()}"):
            try:
                return _connect(option, address)
            except UsageError as error:
                raise UsageError(f"In {variable}: {error}") from None
    return None


def remote_at(address: str) -> Remote:
    """By a URL or a Space's id."""
    return _connect("server_url" if "://" in address else "space_id", address)


def _connect(option: str, address: str) -> Remote:
    if not (connect := provided(installed_plugins(), "remotes").get(option)):
        raise UsageError(f"No plugin can reach a {option}. See `stepwell list plugins`.")
    remote: Remote = connect(address)
    return remote
