"""Turns configs, of whatever class, into stored JSON without their credentials."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cached_property
from types import ModuleType, SimpleNamespace
from typing import Any

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.encoding import Path, Snapshot
from stepwell.kernel.records.secrets import (
    REDACTED,
    announce,
    is_secret,
    redact_arguments,
    redact_text,
)


def config_items(config: object) -> dict[Any, Any]:
    """The top-level settings of a dict, Namespace, dataclass, pydantic or OmegaConf object."""
    if config is None:
        return {}
    items = _declared_items(config)
    if items is not None:
        return items
    if not hasattr(config, "__dict__"):
        raise UsageError(
            f"A config is a dict, Namespace, dataclass or the like, not {type(config).__name__}."
        )
    # A plain object, class or module: its public attributes, wherever they are defined.
    found = ((name, getattr(config, name, None)) for name in dir(config) if name[0] != "_")
    return {n: v for n, v in found if not callable(v) and not isinstance(v, ModuleType)}


def _declared_items(config: Any) -> dict[Any, Any] | None:
    if _is_a(config, "omegaconf", "DictConfig"):
        return {key: _omegaconf_value(config, key) for key in config}
    if isinstance(config, Mapping):
        return dict(config)
    if isinstance(config, type):
        return None
    if isinstance(config, SimpleNamespace) or _is_a(config, "argparse", "Namespace"):
        return dict(vars(config))
    if _is_a(config, "pydantic", "BaseModel"):
        return dict(config)
    if is_dataclass(config):
        return {field.name: getattr(config, field.name, None) for field in fields(config)}
    for method in ("to_dict", "_asdict"):
        if hasattr(type(config), method):
            return dict(getattr(config, method)())
    return None


def _is_a(value: object, module: str, name: str) -> bool:
    """An `isinstance` that imports nothing: no object has a class whose module is not loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _omegaconf_value(config: Any, key: Any) -> Any:
    omegaconf = sys.modules["omegaconf"]
    try:
        return config[key]
    except omegaconf.errors.OmegaConfBaseException:  # `???`, or an interpolation with no value
        return omegaconf.OmegaConf.to_container(config, resolve=False)[key]


def _setting(path: Path) -> str:
    return f"all or part of {'/'.join(path)!r}"


class ConfigSnapshot(Snapshot):
    """A snapshot that describes what it cannot copy, and leaves credentials out."""

    _path: Path = ()  # of the value being copied

    @cached_property
    def credentials(self) -> list[tuple[str, str]]:
        return []

    def entry(self, name: str, value: Any, path: Path) -> Any:
        if is_secret(name, value):
            announce(_setting((*path, name)))
            self.credentials.extend([(name, value)] if isinstance(value, str) else [])
            return REDACTED
        return super().entry(name, value, path)

    def value(self, value: Any, path: Path) -> Any:
        self._path = path
        if _is_a(value, "omegaconf", "DictConfig"):
            value = config_items(value)
        return super().value(value, path)

    def text(self, text: str) -> str:
        return redact_text(super().text(text), _setting(self._path))

    def sequence(self, items: Sequence[Any], path: Path) -> list[Any]:
        return super().sequence(redact_arguments(items), path)

    def cycle(self) -> str:
        return "<cycle>"

    def unknown(self, value: Any, path: Path) -> Any:
        if hasattr(value, "__qualname__"):  # a class or a function
            return f"{getattr(value, '__module__', '')}.{value.__qualname__}".lstrip(".")
        items = _declared_items(value)
        if items is not None:
            return self.value(items, path)
        # Without its address, the same setting compares equal across runs.
        return self.text(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)))
