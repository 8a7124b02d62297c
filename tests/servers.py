"""Serves a data folder on a free loopback port, and calls it."""

import http.client
import json
from contextlib import closing
from typing import NamedTuple

from stepwell_integrations.server.app import Settings
from stepwell_integrations.server.serving import Server


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def serve(folder, **settings):
    """A context manager with `url` and `port`."""
    return Server(Settings(folder, **settings), port=0)


def call(server, path, body=None, headers=None):
    """GET `path` exactly as written, or POST `body` to it: bytes as they are, else as JSON."""
    headers = dict(headers or {})
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
        headers.setdefault("Content-Type", "application/json")
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
