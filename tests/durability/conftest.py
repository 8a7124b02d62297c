import shutil
import subprocess

import pytest


@pytest.fixture
def mount():
    """Runs a mount command, and unmounts after the test. Skips where that is not allowed."""
    points = []

    def run(*command, at):
        at.mkdir(parents=True, exist_ok=True)
        if not shutil.which(command[0]):
            pytest.skip(f"{command[0]} is not installed")
        done = subprocess.run([*command, at], capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"cannot mount here: {done.stderr}")
        points.append(at)
        return at

    yield run
    for point in reversed(points):
        subprocess.run(["umount", "--lazy", point], capture_output=True)
