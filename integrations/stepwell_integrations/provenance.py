"""Records how a run was launched. It runs on the plugin's thread, so `init` does not wait."""

import os
import sys
from functools import lru_cache
from typing import Any

import orjson

import stepwell

_GIT_PATIENCE = 3.0


@stepwell.hookimpl
def stepwell_run_started(run: stepwell.Run) -> None:
    import platform

    run.record_provenance(
        {
            "command": sys.orig_argv,
            "cwd": os.getcwd(),
            "host": platform.node(),
            "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
            "python": platform.python_version(),
            "packages": _packages(tuple(map(_dated, filter(os.path.isdir, list(sys.path))))),
        }
    )
    if git := _git_state():
        run.record_provenance({"git": git})


def _dated(folder: str) -> tuple[str, int]:
    return folder, os.stat(folder).st_mtime_ns


@lru_cache(1)
def _packages(folders: tuple[tuple[str, int], ...]) -> orjson.Fragment:
    """Read from the names of metadata folders, since opening each would take far longer.

    They come encoded, so that no run searches them for credentials again.
    """
    versions: dict[str, str] = {}
    for folder, _ in folders:
        for entry in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            stem, suffix = os.path.splitext(entry)
            if suffix in (".dist-info", ".egg-info") and "-" in stem:
                name, version, *_ = stem.split("-")
                versions.setdefault(name.lower().replace("_", "-"), version)
    names = [f"{name} {version}" for name, version in sorted(versions.items())]
    return orjson.Fragment(orjson.dumps([name for name in names if name.isprintable()]))


def _git_state() -> dict[str, Any] | None:
    """Of the repository that holds the script, or else the working folder."""
    # Not `__file__`, which is deleted when the script returns.
    loader = getattr(sys.modules.get("__main__"), "__loader__", None)
    home = os.path.dirname(getattr(loader, "path", ""))
    is_installed = "site-packages" in home or home == os.path.dirname(sys.executable)
    places = [os.path.abspath(home)] if home and not is_installed else []
    root = next(filter(None, map(stepwell.repository_of, [*places, os.getcwd()])), None)
    if root is None:
        return None
    import subprocess

    # Without optional locks, this cannot get in the way of the user's own git commands.
    status = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"]
    try:
        output = subprocess.run(
            ["git", "--no-optional-locks", "-C", root, *status],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_PATIENCE,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    lines = output.decode(errors="replace").splitlines()
    header = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    commit, branch = header["branch.oid"], header["branch.head"]
    return {
        "commit": None if commit == "(initial)" else commit,
        "branch": None if branch == "(detached)" else branch,
        "dirty": len(lines) > len(header),
    }
