"""Starts the redirects in each Python process that has this folder on its PYTHONPATH.

That may be any Python, of any age, with or without Stepwell.
"""

import importlib
import os
import sys

_NAMES = [name for name in os.environ.get("STEPWELL_REDIRECT", "").split(",") if name]


class _NotInstalled:
    """Warns when a library is imported that should have been redirected."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in _NAMES:
            _NAMES.remove(name)
            sys.stderr.write(
                f"stepwell: {name} is not redirected: install Stepwell for {sys.executable}.\n"
            )


def _redirect() -> None:
    try:
        from stepwell_integrations.redirects.imports import install
    except (ImportError, SyntaxError):
        sys.meta_path.insert(0, _NotInstalled())
        if os.environ.get("RAY_RUNTIME_ENV_HOOK", "").startswith("stepwell"):
            del os.environ["RAY_RUNTIME_ENV_HOOK"]  # Ray would fail to import it
    else:
        for name in _NAMES:
            install(name)


def _run_hidden_sitecustomize() -> None:
    """Python imports only the first module of this name, and the user may have one too."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    try:
        _run_hidden_sitecustomize()  # first, since it may be what puts Stepwell on the path
    finally:
        _redirect()
