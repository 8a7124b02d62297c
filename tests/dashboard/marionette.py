"""Drives the system's Firefox by its own protocol. Playwright needs a build of its own."""

import json
import socket
import subprocess
from contextlib import contextmanager

from tests.dashboard.installed import program
from tests.programs import eventually

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession", timeouts={"implicit": 30_000})

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error["message"]
        return result

    def find(self, selector):
        [element] = self.call("FindElement", using="css selector", value=selector)["value"].values()
        return element

    def click(self, selector):
        self.call("ElementClick", id=self.find(selector))

    def texts(self, selector):
        return self.call("ExecuteScript", script=TEXTS, args=[selector])["value"]

    def expect(self, selector, texts):
        eventually(lambda: self.texts(selector) == texts)


@contextmanager
def firefox(profile):
    """Yield a browser that can look up no host."""
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    port = profile / "MarionetteActivePort"
    with subprocess.Popen([*command, "--profile", profile]) as process:
        try:
            eventually(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
