import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("seed", [1, 2])
def test_logging_kills_and_replays_agree_with_the_model(seed):
    command = [sys.executable, Path(__file__).with_name("soak.py"), "--kills=40", f"--seed={seed}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout.split()[2].replace(",", "")) > 0
