"""Answers the imports of redirected libraries. Nothing else loads until one is imported."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# The releases whose calls the stand-ins follow. Frameworks check these before they log.
VERSIONS = {"wandb": "0.32.0", "trackio": "0.47.1"}
_WRITER_MODULES = ("tensorboard.summary.writer.event_file_writer", "tensorboardX.event_file_writer")

redirected: set[str] = set()
package_of_run: dict[str, str] = {}  # by the id of each run that a stand-in holds


def install(name: str) -> None:
    """Redirect a library in this process, even if it has been imported already."""
    if name in redirected:
        return
    if name == "tensorboard":
        redirected.add(name)
        watch_writers()
        return
    if (real := sys.modules.get(name)) is not None:
        _own("loaded").check_unused(real)
    redirected.add(name)
    sys.meta_path.insert(0, _StandIns(name))
    if real is not None:
        _own("loaded").replace(real)


def watch_writers() -> None:
    """Listen to TensorBoard's event writers, now or as soon as they are imported."""
    if _writers not in sys.meta_path:
        sys.meta_path.insert(0, _writers)
        for name in sys.modules.keys() & _WRITER_MODULES:
            _own("tensorboard").listen(sys.modules[name].EventFileWriter)


def _own(module: str) -> Any:
    return import_module(f"stepwell_integrations.redirects.{module}")


class _StandIns:
    """Finds and loads a stand-in for a package and all below it. The real one never loads."""

    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        is_ours = name.partition(".")[0] == self._package
        return ModuleSpec(name, loader, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module: ModuleType = _own(self._package).LIBRARY.module(spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass

    def find_distributions(self, context: Any = None) -> list[Any]:
        """Tell those who ask by name that it is installed. A list of all packages stays true."""
        is_asked = getattr(context, "name", None) == self._package
        return [_own("stand_ins").Installed(self._package)] if is_asked else []


class _Writers:
    """Lets a writer's module load as usual, and then listens to its class."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _WRITER_MODULES or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            _own("tensorboard").listen(module.EventFileWriter)

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


_writers = _Writers()
