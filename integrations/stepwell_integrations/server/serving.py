"""Runs the application on a thread of its own."""

import os
import socket
import threading
from contextlib import suppress
from typing import Self

import uvicorn

import stepwell
from stepwell_integrations.alerts.watcher import watch_until
from stepwell_integrations.server.app import Settings, build_app

_USUAL_PORT = 7860


class Server:
    """A running server. Its port takes connections as soon as it exists."""

    def __init__(self, settings: Settings, port: int | None = None) -> None:
        self.settings = settings
        config = uvicorn.Config(
            build_app(settings),
            ws="none",
            log_config=None,  # the host program's logging stays as it is
            access_log=False,
            proxy_headers=False,  # a header must not change whose connection it is
            server_header=False,
            timeout_keep_alive=75,  # longer than any client or proxy keeps a connection idle
            timeout_graceful_shutdown=2,
        )
        listener = _listen(settings.host, port)
        self.port: int = listener.getsockname()[1]
        host = socket.gethostname() if settings.host in ("0.0.0.0", "::", "") else settings.host
        host = f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{self.port}/"
        self._uvicorn = uvicorn.Server(config)
        self._stopped = threading.Event()
        threading.Thread(
            target=self._serve, args=[listener], name="stepwell-server", daemon=True
        ).start()
        if not settings.lake:  # of whose runs every viewer would raise the same alerts
            watch_until(self._stopped, settings.folder)

    def _serve(self, listener: socket.socket) -> None:
        try:
            with listener:
                self._uvicorn.run([listener])
        finally:
            self._stopped.set()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        with self, suppress(KeyboardInterrupt):
            while not self._stopped.wait(0.5):  # Windows cannot interrupt a wait without an end
                pass

    def close(self) -> None:
        self._uvicorn.should_exit = True
        self._stopped.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Stepwell dashboard at {self.url}>"


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, _USUAL_PORT if port is None else port), family=family
        )
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise stepwell.UsageError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another host or port."
        ) from None
    # Connections inherit this. Without it, a reply sent in two parts waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
