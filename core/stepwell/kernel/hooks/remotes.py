"""Asks the plugins for the server or the lake that an address names."""

import os
from itertools import product

from stepwell.kernel.errors import UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import installed_plugins, provided
from stepwell.kernel.notices import notify

_OPTIONS = ("space_id", "server_url", "lake")  # of two variables, Trackio too follows the first


def chosen_remote(**given: object) -> Remote | None:
    """Where a new run goes. An empty argument keeps it local, whatever the environment says."""
    if (named := [f"{option}=" for option, address in given.items() if address])[1:]:
        raise UsageError(f"A run goes to one place. Pass {' or '.join(named[:2])}, not both.")
    if any(address is not None for address in given.values()):
        return next((_connect(o, str(address)) for o, address in given.items() if address), None)
    for tool, option in list(product(("STEPWELL", "TRACKIO"), _OPTIONS))[:-1]:
        if address := os.environ.get(variable := f"{tool}_{option.upper()}"):
            if option != "lake" and os.environ.get("STEPWELL_LAKE"):
                notify(f"A run goes to one place: {variable} is used, and STEPWELL_LAKE is not.")
            try:
                return _connect(option, address)
            except UsageError as error:
                raise UsageError(f"In {variable}: {error}") from None
    return None


def remote_at(address: str) -> Remote:
    """By a URL or a Space's id."""
    option = "lake" if is_lake(address) else "server_url" if "://" in address else "space_id"
    return _connect(option, address)


def is_lake(destination: str) -> bool:
    """Whether what waits for this address waits for a lake, and not for a server."""
    return "://" in destination and not destination.lower().startswith(("http://", "https://"))


def _connect(option: str, address: str) -> Remote:
    if not (connect := provided(installed_plugins(), "remotes").get(option)):
        raise UsageError(f"No plugin can reach a {option}. See `stepwell list plugins`.")
    remote: Remote = connect(address)
    return remote
