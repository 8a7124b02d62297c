"""Redirects a library that the program imported before it called `stepwell.redirect`."""

import sys
from importlib import import_module
from types import FunctionType, ModuleType

import stepwell


def check_unused(real: ModuleType) -> None:
    current = getattr(vars(real).get("context_vars"), "current_run", None)
    if current.get() if current else real.__name__ == "wandb" and vars(real).get("run"):
        name = real.__name__
        raise stepwell.UsageError(f"Call stepwell.redirect({name!r}) before {name}.init().")


def replace(real: ModuleType) -> None:
    """Put the stand-in wherever a module has imported the library, or a name from it."""
    package = real.__name__
    unloaded = {name: sys.modules.pop(name) for name in [*sys.modules] if _is_in(name, package)}
    stand_in = import_module(package)
    homes = {id(module): (path, "") for path, module in unloaded.items()}
    for path in (*unloaded.keys() & stand_in._library.modules.keys(), package):
        for name, value in vars(unloaded[path]).items():
            is_callable = issubclass(type(value), FunctionType | type)
            if is_callable and not name.startswith("_") and _is_in(str(value.__module__), package):
                homes[id(value)] = path, name
    for module in [*sys.modules.values()]:
        names = vars(module) if type(module) is ModuleType else {}
        for name, value in [*names.items()]:
            if id(value) in homes:
                path, own_name = homes[id(value)]
                home = import_module(path)
                names[name] = getattr(home, own_name) if own_name else home
    # A function's local variable, or an object, may hold the real module too.
    for name in [name for name in vars(real) if not name.startswith("__")]:
        del vars(real)[name]
    vars(real)["__getattr__"] = lambda name: getattr(stand_in, name)


def _is_in(module: str, package: str) -> bool:
    return module.partition(".")[0] == package
