"""Stands between S3 clients and a server on loopback: counts requests, and fails on demand."""

import math
import re
import socket
import threading
from collections import Counter
from contextlib import suppress

_REQUEST = re.compile(rb"(GET|PUT|HEAD|POST|DELETE) (/\S*) HTTP/1\.1\r\n")


class Relay:
    """Its `mode` is "up", "down", "silent", or "deaf", in which requests land but get no reply."""

    def __init__(self, port, fault=(math.inf, "up")):
        self._fault = fault  # the bytes after which it changes to a mode
        self.mode, self.requests, self.bytes_sent = "up", Counter(), 0
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(self._target)
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for pair in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass, args=pair, daemon=True).start()

    def _pass(self, source, sink, is_request):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self.mode != "down":
                if self.mode == "deaf" and not is_request and b" 100 " not in data[:20]:
                    break
                if is_request and (found := _REQUEST.match(data)):
                    self.requests["LIST" if b"list-type" in found[2] else found[1].decode()] += 1
                self.bytes_sent += len(data) * is_request
                if self.mode == "up" and self.bytes_sent > self._fault[0]:
                    self.mode = self._fault[1]
                if self.mode != "silent":
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()
