"""A loopback proxy that does to requests what networks and overloaded servers do."""

import http.client
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Proxy(ThreadingHTTPServer):
    """`fault(request)` gives None, a status, or one of these:

    drop: close before the server sees it. lose: close instead of passing on the reply.
    hang: never answer. cut: pass on half of the reply. page: answer 200 with a web page.
    garble: change a byte near the end of the request.
    """

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda request: None
        self.seen = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def forward(self, request):
        with closing(http.client.HTTPConnection("127.0.0.1", self.target, timeout=60)) as onward:
            onward.request(request.method, request.path, request.body or None, request.headers)
            reply = onward.getresponse()
            return reply.status, reply.read()

    def calls(self, name):
        return [request for request in self.seen if request.path == f"/api/{name}"]

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(request := Seen(self.command, self.path, headers, body))
        with suppress(OSError):  # the server is down, or the client has gone
            self._act(request, self.server.fault(request))

    do_GET = do_POST

    def _act(self, request, fault):
        if fault == "hang":
            self.server.closing.wait()
        elif fault == "page":
            self._reply(200, b"<html>Please sign in to the network</html>")
        elif isinstance(fault, int):
            self._reply(fault, b"")
        elif fault != "drop":
            if fault == "garble":
                request = request._replace(body=request.body[:-60] + b"?" + request.body[-59:])
            status, body = self.server.forward(request)
            if fault != "lose":
                self._reply(status, body, len(body) // 2 if fault == "cut" else None)

    def _reply(self, status, body, sent=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", "/elsewhere")
        if status == 429:
            self.send_header("Retry-After", str(getattr(self.server, "retry_after", 0)))
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *arguments):
        pass
