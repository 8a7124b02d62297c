"""What stands in for another tracker's modules, and for the calls that Stepwell lacks."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache, wraps
from importlib import import_module
from importlib.metadata import Distribution
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Self

import stepwell
from stepwell_integrations.redirects.imports import VERSIONS


@cache
def warn_once(message: str) -> None:
    stepwell.notify(message)


def ignore(*arguments: Any, **keywords: Any) -> None:
    """Stands in for a call that only concerns the other tracker's own service."""


def known_options(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that `function` takes, and warn of the others that were set."""
    if (parameters := _parameters(getattr(function, "__func__", function))) is None:
        return dict(options)
    for name in options.keys() - parameters:
        if options[name] is not None and options[name] is not False:
            owner = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]
            warn_once(f"Ignoring {owner}({name}=), which Stepwell does not support.")
    return {name: value for name, value in options.items() if name in parameters}


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str] | None:
    """Name the options that a function takes, or return None if it takes any."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return None if takes_any else frozenset(parameters)


def forgiving(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a call that stores something warn where it would raise, so that training goes on."""
    warned = False

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        nonlocal warned
        try:
            return function(*arguments, **known_options(function, options))
        except Exception as error:  # noqa: BLE001
            if not warned:
                warned = True
                stepwell.notify(f"Skipped {function.__name__}(): {stepwell.describe_error(error)}")
            return Unsupported(None)

    return call


class Unsupported:
    """A name that has no counterpart. Calling it warns once, and any use of the result passes."""

    def __init__(self, path: str | None, library: "Library | None" = None) -> None:
        vars(self).update(_path=path, _library=library)  # no path: the warning has been given

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._library:
            return self._library.find(self._path, name)
        return Unsupported(self._path and f"{self._path}.{name}")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._path:
            warn_once(f"Ignoring {self._path}(), which Stepwell does not support.")
        is_decorator = len(arguments) == 1 and isinstance(arguments[0], FunctionType | type)
        return arguments[0] if is_decorator and not keywords else Unsupported(None)

    def __getitem__(self, key: object) -> "Unsupported":
        return Unsupported(None)

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __enter__(self) -> Self:
        return self

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __or__(self, other: object) -> Any:  # in a type hint
        return other

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()

    def __repr__(self) -> str:
        return "<not supported by Stepwell>"

    __ror__ = __or__
    __exit__ = __setitem__ = ignore


class Library(NamedTuple):
    """A tracker's package, as far as Stepwell has it."""

    names: Mapping[str, Any]  # of the top module
    live: Mapping[str, Callable[[], Any]]  # those that follow the current run
    shared: Mapping[str, Any]  # what is found in whichever module it is looked for
    modules: Mapping[str, str]  # ours, by the path that each is imported as

    def module(self, path: str) -> ModuleType:
        module = _Module(path)
        vars(module)["_library"] = self
        if path in VERSIONS:
            vars(module).update(self.names, __version__=VERSIONS[path], __file__=__file__)
        elif path in self.modules:
            source = import_module(self.modules[path])
            vars(module).update({name: getattr(source, name) for name in source.__all__})
        return module

    def find(self, path: str, name: str) -> Any:
        if path in VERSIONS and name in self.live:
            return self.live[name]()
        if (whole := f"{path}.{name}") in self.modules:
            return import_module(whole)
        if name in self.shared:
            return self.shared[name]
        if name.startswith("_"):
            raise AttributeError(f"module {path!r} has no attribute {name!r}")
        return stepwell.StepwellError if name.endswith("Error") else Unsupported(whole, self)


class _Module(ModuleType):
    _library: Library

    def __getattr__(self, name: str) -> Any:
        return self._library.find(self.__name__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__name__ in VERSIONS and name in ("config", "summary"):
            if not isinstance(value, ModuleType):
                getattr(self, name).update(value)
        else:
            super().__setattr__(name, value)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return Unsupported(self.__name__)(*arguments, **keywords)


class Installed(Distribution):
    """The package's metadata, for frameworks that look for its version."""

    def __init__(self, package: str) -> None:
        self._text = f"Metadata-Version: 2.1\nName: {package}\nVersion: {VERSIONS[package]}\n"

    def read_text(self, filename: str) -> str | None:
        return self._text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        raise NotImplementedError("A stand-in has no files.")
