"""Decides which files are a run's source."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence

from stepwell.features.code.repositories import repository_of

_GIT_PATIENCE = 3.0
_PRIVATE = re.compile(
    r"(?i)(^|/)(\.env(rc|[._-].*)?|[^/]*\.(env|pem|key|p12|pfx|jks|ppk|keystore|tfvars|tfstate)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[^/]*|[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|\.(ssh|aws|gnupg|kube|docker)/.*|kaggle\.json|service[_-]account[^/]*\.json"
    r"|\.?(secrets?|credentials?|token)(\.(json|ya?ml|toml|ini|cfg|txt))?)$"
)
_DATA = re.compile(r"(?i)\.(csv|tsv|jsonl|ndjson|log|out|db|sqlite3?|parquet|arrow|npy|npz|pkl)$")
_SETTINGS = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".gin", ".py")
_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")


class Sources:
    """The files below one root, by their paths from it, the most telling first."""

    def __init__(self, cwd: str, arguments: Sequence[str], modules: Mapping[str, object]) -> None:
        script, cwd = _script(), os.path.realpath(cwd)
        home = os.path.dirname(script) if script else cwd
        repository = repository_of(home) or (None if script else repository_of(cwd))
        self.root = repository or (cwd if _is_within(home, cwd) else home)
        self.paths: dict[str, None] = {}
        self.left_out: dict[str, str] = {}  # with the reason
        self._is_in_git = repository is not None
        self._seen: set[str] = set()
        named = (os.path.join(cwd, each.rpartition("=")[2]) for each in arguments)
        settings = [path for path in named if path.endswith(_SETTINGS) and os.path.isfile(path)]
        used = self._below_root([*filter(None, [script]), *settings, *self._new_imports(modules)])
        tracked = self._tracked()
        self.is_whole = bool(tracked)  # or else it has only the files that the run has used
        self._add([*used, *tracked])

    def add_imports(self, modules: Mapping[str, object]) -> bool:
        """Add what has been imported since. Returns whether there was anything."""
        count = len(self.paths)
        self._add(
            [
                path
                for path in self._below_root(self._new_imports(modules))
                if path not in self.paths
            ]
        )
        return len(self.paths) > count

    def _new_imports(self, modules: Mapping[str, object]) -> list[str]:
        files = []
        for name in modules.keys() - self._seen:
            self._seen.add(name)
            if (package := name.partition(".")[0]) in sys.stdlib_module_names:
                continue
            file = _file_of(modules[name])
            is_ours = package in ("stepwell", "stepwell_integrations")
            if (
                file.endswith(".py")
                and os.path.isabs(file)
                and not (is_ours or _is_installed(file))
            ):
                files.append(file)
        return sorted(files)

    def _below_root(self, files: Iterable[str]) -> list[str]:
        paths = []
        for file in map(os.path.realpath, files):
            if _is_within(file, self.root):
                paths.append(os.path.relpath(file, self.root).replace(os.sep, "/"))
            else:
                self.left_out[file] = "outside the project's folder"
        return paths

    def _tracked(self) -> list[str]:
        found = self._git("ls-files", "-z", "--recurse-submodules") if self._is_in_git else None
        return sorted(found or (), key=lambda path: (not path.endswith(_SETTINGS), path))

    def _add(self, paths: list[str]) -> None:
        ignored: Iterable[str] | None = ()
        if self._is_in_git and paths:
            ignored = self._git("check-ignore", "-z", "--stdin", "--no-index", given=paths)
        reasons = dict.fromkeys(ignored or (), "ignored by git")
        if ignored is None:
            reasons = dict.fromkeys(paths, "git could not tell if it is ignored")
        for path in paths:
            if reason := reasons.get(path) or _reason_by_name(path):
                self.left_out[path] = reason
            else:
                self.paths[path] = None

    def _git(self, *arguments: str, given: Sequence[str] = ()) -> list[str] | None:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", "-C", self.root, *arguments],
                input=b"".join(os.fsencode(f"./{path}\0") for path in given),
                capture_output=True,
                timeout=_GIT_PATIENCE,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        paths = [path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0")[:-1]]
        return paths if done.returncode in (0, 1) else None  # 1 says that none is ignored


def _reason_by_name(path: str) -> str | None:
    if _PRIVATE.search(path):
        return "may hold credentials"
    return "data" if _DATA.search(path) else None


def _script() -> str | None:
    # Not `__file__`, which is deleted when the script returns.
    path = getattr(getattr(sys.modules.get("__main__"), "__loader__", None), "path", None)
    return os.path.realpath(path) if path and not _is_installed(path) else None


def _file_of(module: object) -> str:
    try:  # past `__getattr__`, with which a lazy module would import itself
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return ""
    return file if type(file) is str else ""


def _is_installed(file: str) -> bool:
    homes = (os.path.dirname(sys.executable), os.path.dirname(os.__file__))
    return bool(_INSTALLED.search(file)) or any(_is_within(file, home) for home in homes)


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
