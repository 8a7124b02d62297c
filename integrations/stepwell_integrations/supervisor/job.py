"""Starts the job, and serves its output and its runs' messages until it ends."""

import json
import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import stepwell
from stepwell.plugin_api.watching import watched_output
from stepwell_integrations.supervisor.plugin import ADDRESS
from stepwell_integrations.supervisor.relay import Relay, open_relays
from stepwell_integrations.supervisor.runs import Process, Runs
from stepwell_integrations.supervisor.signals import Forwarder, exit_as

# So that the last line before a kill is written, and a segfault prints its Python stack.
_DEFAULTS = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}
_TICK = 0.1
_LONGEST_DRAIN = 0.5  # seconds, for a job that never pauses
_LONGEST_FOLDER = 60  # a socket's whole path has about 100 bytes


def run_job(command: Sequence[str], variables: Mapping[str, str], stall: float | None) -> NoReturn:
    home = None if len(tempfile.gettempdir()) < _LONGEST_FOLDER else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="stepwell-", dir=home) as private,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        listener.bind(address := os.path.join(private, "socket"))
        listener.listen(socket.SOMAXCONN)
        relays, forwarder = open_relays(), Forwarder()
        job = _start(command, {**variables, ADDRESS: address}, relays)
        forwarder.forward_to(job)
        signal.signal(signal.SIGWINCH, partial(_resize, job, relays))
        runs = Runs(job.pid, stall)
        try:
            _Loop(job, relays, listener, runs).serve()
        except Exception as error:  # noqa: BLE001 - the job goes on
            stepwell.notify(f"The job is no longer watched: {stepwell.describe_error(error)}")
        for relay in relays:
            relay.hand_over()
    status = job.wait()
    runs.close(status)
    exit_as(status)


def _start(
    command: Sequence[str], variables: Mapping[str, str], relays: list[Relay]
) -> "subprocess.Popen[bytes]":
    ends = [relay.job_end for relay in relays]
    environment = {**_DEFAULTS, **os.environ, **variables, **watched_output(ends)}
    try:  # with the descriptors that we inherited, such as MPI's
        return subprocess.Popen(
            command, stdout=ends[0], stderr=ends[-1], env=environment, close_fds=False
        )
    except OSError as error:
        stepwell.notify(f"Cannot run {command[0]!r}: {error.strerror}.")
        exit_as(127 if isinstance(error, FileNotFoundError) else 126)
    finally:
        for end in ends:
            os.close(end)


def _resize(job: "subprocess.Popen[bytes]", relays: list[Relay], *_: object) -> None:
    for relay in relays:
        if relay.is_open:
            relay.resize()
    job.send_signal(signal.SIGWINCH)


class _Connection:
    def __init__(self, peer: socket.socket) -> None:
        self.socket = peer
        self.fileno = peer.fileno
        self.received = b""
        self.process: Process | None = None

    def answer(self) -> None:
        with suppress(OSError):
            self.socket.send(b"\n")


class _Loop:
    def __init__(
        self,
        job: "subprocess.Popen[bytes]",
        relays: list[Relay],
        listener: socket.socket,
        runs: Runs,
    ) -> None:
        self._job, self._relays, self._listener, self._runs = job, relays, listener, runs
        self._connections: list[_Connection] = []

    def serve(self) -> None:
        while self._job.poll() is None:
            self._serve_ready(_TICK)
            self._runs.tick()
        deadline = time.monotonic() + _LONGEST_DRAIN
        while self._serve_ready(0) and time.monotonic() < deadline:
            pass
        self._drain()

    def _serve_ready(self, timeout: float) -> bool:
        ready = _ready([*self._connections, self._listener, *self._open_relays()], timeout)
        for source in ready:
            if isinstance(source, _Connection):
                self._receive(source)
            elif source is self._listener:
                self._connections.append(_Connection(source.accept()[0]))
            elif _ready([source] if source.is_open else [], 0):  # a drain may have emptied it
                self._carry(source)
        return bool(ready)

    def _open_relays(self) -> list[Relay]:
        return [relay for relay in self._relays if relay.is_open]

    def _carry(self, relay: Relay) -> None:
        if text := relay.carry():
            self._runs.write(relay.stream, text)

    def _drain(self) -> None:
        deadline = time.monotonic() + _LONGEST_DRAIN
        while ready := _ready(self._open_relays(), 0):
            for relay in ready:
                self._carry(relay)
            if time.monotonic() > deadline:
                return

    def _receive(self, connection: _Connection) -> None:
        try:
            data = connection.socket.recv(1 << 16)
        except OSError:
            data = b""
        *lines, connection.received = (connection.received + data).split(b"\n")
        for line in lines:
            self._obey(connection, json.loads(line))
        if not data:
            self._connections.remove(connection)
            connection.socket.close()
            if connection.process:
                self._runs.lose(connection.process)

    def _obey(self, connection: _Connection, message: Mapping[str, Any]) -> None:
        self._runs.keep_secrets(message.get("secrets", {}))
        self._drain()
        if "end" in message and (process := connection.process):
            connection.process = None
            self._runs.end(process, message["end"], connection.answer)
            return
        connection.answer()  # what it prints next is read only after this call
        if "start" in message:
            connection.process = self._runs.start(message["start"], message["pid"])


def _ready(sources: list[Any], timeout: float) -> list[Any]:
    return select.select(sources, [], [], timeout)[0]
