"""Asks the plugins for the server that an address names."""

import os

from stepwell.errors import UsageError
from stepwell.plugins.hookspecs import Remote
from stepwell.plugins.host import installed_plugins, provided

_OPTIONS = ("space_id", "server_url")  # of two variables, Trackio too follows the first


def chosen_remote(**given: str | None) -> Remote | None:
    """The server of a new run. An empty argument keeps it local, whatever the environment says."""
    if all(given.values()):
        raise UsageError("A run goes to one place. Pass server_url= or space_id=, not both.")
    choices = [(option, given[option]) for option in _OPTIONS]
    if all(address is None for address in given.values()):
        choices = [
            (option, os.environ.get(f"{tool}_{option.upper()}"))
            for tool in ("STEPWELL", "TRACKIO")
            for option in _OPTIONS
        ]
    return next((_connect(option, str(address)) for option, address in choices if address), None)


def remote_at(address: str) -> Remote:
    """By a URL or a Space's id."""
    return _connect("server_url" if "://" in address else "space_id", address)


def _connect(option: str, address: str) -> Remote:
    if not (connect := provided(installed_plugins(), "remotes").get(option)):
        raise UsageError(f"No plugin can reach a {option}. See `stepwell list plugins`.")
    remote: Remote = connect(address)
    return remote
