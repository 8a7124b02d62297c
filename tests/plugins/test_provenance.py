import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import stepwell
from tests import programs


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", "-C", "code", *arguments]
    return subprocess.check_output(command, text=True).strip()


def latest():
    return stepwell.Project("p").runs()[-1].provenance


def test_the_launch_is_recorded_without_credentials():
    programs.python("import stepwell; stepwell.init('p')", "--lr", "3", "--api-key", "hunter2")
    facts = latest()
    assert facts["command"][2:] == ["--lr", "3", "--api-key", "<redacted>"]
    assert (facts["host"], facts["python"]) == (platform.node(), platform.python_version())
    for package in ("pluggy", "nvidia-ml-py", "stepwell"):
        assert f"{package} {version(package)}" in facts["packages"]


def test_git_state_comes_from_the_scripts_repository():
    script = Path("code", "train.py")
    script.parent.mkdir()
    script.write_text("import stepwell; stepwell.init('p')\n")

    def state():
        subprocess.run([sys.executable, script], check=True)
        return latest()["git"]

    git("init", "-q", "-b", "trunk")
    assert state()["commit"] is None
    git("add", ".")
    git("commit", "-qm", "Train")
    Path("code", "output.txt").touch()
    assert state() == {"commit": git("rev-parse", "HEAD"), "branch": "trunk", "dirty": False}
    script.write_text("import stepwell; stepwell.init('p')  # edited\n")
    assert state()["dirty"] is True


def test_a_slow_git_does_not_slow_init(tmp_path, monkeypatch, capsys):
    stepwell.init("p").finish()  # loads the plugins
    Path(".git").mkdir()
    Path("git").write_text("#!/bin/sh\nsleep 1.5\nexit 1\n")
    Path("git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    start = time.monotonic()
    with stepwell.init("p"):
        assert time.monotonic() - start < 1
    assert ("host" in latest(), "git" in latest()) == (True, False)
    assert "plugin" not in capsys.readouterr().err.replace(str(tmp_path), "")
