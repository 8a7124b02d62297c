"""The job's side: one connection for each open run, which the system closes if the job dies.

Each message waits for its answer, so that output falls on the right side of it.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from functools import cache
from typing import Any

import stepwell
from stepwell.plugin_api.watching import is_secret, secret_variables, ticket_of

_PATIENCE = 3.0
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)

_connections: dict[stepwell.Run, socket.socket] = {}


def announce_start(address: str, run: stepwell.Run) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_PATIENCE)
    try:
        connection.connect(address)
    except OSError:  # it has died, or is on another machine
        connection.close()
        return
    _connections[run] = connection
    _pass_on_secrets(address)
    run.record_provenance({"supervised": True})
    _tell(connection, start=ticket_of(run), pid=os.getpid(), secrets=secret_variables())


def announce_end(run: stepwell.Run) -> None:
    if connection := _connections.pop(run, None):
        with connection:
            _tell(connection, end=run.status)


def _tell(connection: socket.socket, **message: Any) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, RuntimeError, ValueError):
            stream.flush()
    with suppress(OSError):
        connection.sendall(json.dumps(message).encode() + b"\n", _NO_SIGPIPE)
        connection.recv(1)


@cache
def _pass_on_secrets(address: str) -> None:
    """Tell of each secret variable that is set from now on, before it can be printed."""
    true_putenv = os.putenv

    def putenv(name: Any, value: Any, /) -> None:
        true_putenv(name, value)
        if is_secret(name := os.fsdecode(name), value := os.fsdecode(value)):
            with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_PATIENCE)
                connection.connect(address)
                _tell(connection, secrets={value: name})

    os.putenv = putenv


def _in_child() -> None:
    while _connections:
        _connections.popitem()[1].close()


os.register_at_fork(after_in_child=_in_child)
