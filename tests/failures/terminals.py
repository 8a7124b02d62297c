"""Runs a program on a real terminal."""

import os
import pty
import select
import subprocess
import sys
import termios


class Terminal:
    def __init__(self, *command):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (30, 111))
        lead = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
        environment = {**os.environ, "TERM": "xterm-256color"}
        environment.pop("NO_COLOR", None)
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", lead, *command], stdin=slave, env=environment
        )
        os.close(slave)
        self.seen = b""

    def read_until(self, text=None):
        """Without `text`, read until the terminal closes."""
        while text is None or text not in self.seen:
            assert select.select([self.master], [], [], 60)[0], self.seen
            try:
                self.seen += os.read(self.master, 65536)
            except OSError:
                assert text is None, self.seen
                os.close(self.master)
                break
        return self.seen

    def type(self, keys):
        os.write(self.master, keys)
