"""Installs the package as a user would: outside the checkout, with no extras."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_it_works(folder):
    stepwell = "venv/bin/stepwell"
    run(stepwell, "demo", "--dir", folder)
    assert "finished" in run(stepwell, "list", "runs", "-p", "demo", "--dir", folder, "--json")
    assert "failed to load" not in run(stepwell, "list", "plugins")
    run(stepwell, "export", "-p", "demo", "--dir", folder, "--to", f"{folder}/page.html")
    assert "<script" in Path(folder, "page.html").read_text()
    assert "site-packages" in run("venv/bin/python", "-c", "import stepwell; print(stepwell)")


@pytest.mark.timeout(600)
def test_from_a_wheel_and_from_a_git_url():
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
    run(*pip, "install", "--no-compile", *Path("dist").glob("*.whl"))
    assert_it_works("from-wheel")

    run(*pip, "uninstall", "--yes", "stepwell")
    run(*pip, "install", f"git+{ROOT.as_uri()}")
    assert_it_works("from-git")
