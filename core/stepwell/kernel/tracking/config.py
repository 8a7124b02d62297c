"""`run.config`: a dict that reports every change, at any depth."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self, TypeVar

from stepwell.kernel.records.configs import config_items
from stepwell.kernel.records.encoding import MAX_DEPTH, MAX_ITEMS
from stepwell.kernel.records.secrets import REDACTED

Container = TypeVar("Container", bound=type)
OnChange = Callable[[Mapping[Any, Any], Collection[Any]], None]


def without_redacted(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config less the values that lost a credential, which no program must act on."""
    return {
        key: without_redacted(value) if type(value) is dict else value
        for key, value in stored.items()
        if type(value) is dict or REDACTED not in str(value)
    }


def _reporting(*methods: str) -> Callable[[Container], Container]:
    """Make the named methods of a container call its `_changed` afterwards."""

    def wrap(method: Callable[..., Any]) -> Callable[..., Any]:
        def changing(self: Any, *arguments: Any, **keywords: Any) -> Any:
            result = method(self, *arguments, **keywords)
            self._changed()
            return result

        return changing

    def decorate(cls: Container) -> Container:
        for name in ("__setitem__", "__delitem__", "clear", "pop", *methods):
            setattr(cls, name, wrap(getattr(cls, name)))
        return cls

    return decorate


class _Attributes(dict[Any, Any]):
    """`config.lr` for `config["lr"]`. Copies and pickles are plain dicts."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The config has no {name!r}.") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __delattr__(self, name: str) -> None:
        del self[name]

    def __reduce__(self) -> Any:
        return dict, (), None, None, iter(self.items())

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]


@_reporting("__ior__", "popitem", "update")
class _NestedDict(_Attributes):
    _changed: Callable[[], None]


@_reporting("__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort")
class _NestedList(list[Any]):
    _changed: Callable[[], None]

    def __reduce__(self) -> Any:
        return list, (), None, iter(self)


class Config(_Attributes):
    """Holds the user's own objects. What is stored is a JSON copy without credentials."""

    _on_change: OnChange

    def __init__(self, stored: Mapping[Any, Any], on_change: OnChange) -> None:
        vars(self)["_on_change"] = on_change
        for key, value in stored.items():
            self._adopt(key, value)

    def update(
        self, settings: object = None, /, allow_val_change: object = None, **more: Any
    ) -> None:
        """Set many values from anything that `init(config=...)` takes."""
        items = dict(settings) if isinstance(settings, list) else config_items(settings)
        items.update(more)
        for key, value in items.items():
            self._adopt(key, value)
        self._on_change(items, ())

    def setdefaults(self, settings: object) -> None:
        """Set those of the values that the config lacks."""
        self.update({k: v for k, v in config_items(settings).items() if k not in self})

    def as_dict(self) -> dict[Any, Any]:
        return dict(self)

    _as_dict, _items = as_dict, property(as_dict)  # private in W&B, but many scripts use them

    def __setitem__(self, key: Any, value: Any) -> None:
        self.update({key: value})

    def __ior__(self, settings: Any) -> Self:  # type: ignore[misc]
        self.update(settings)
        return self

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any, *default: Any) -> Any:
        value = super().pop(key, *default)
        self._on_change({}, [key])
        return value

    def popitem(self) -> tuple[Any, Any]:
        key, value = super().popitem()
        self._on_change({}, [key])
        return key, value

    def clear(self) -> None:
        keys = list(self)
        super().clear()
        self._on_change({}, keys)

    def _adopt(self, key: Any, value: Any) -> None:
        def changed() -> None:
            if key in self:
                watch(self[key], {}, 0)  # containers that the change brought in
                self._on_change({key: self[key]}, ())

        def watch(value: Any, seen: dict[int, Any], depth: int) -> Any:
            kind = _WATCHED.get(type(value))
            if kind is None or depth > MAX_DEPTH or len(value) > MAX_ITEMS:
                return value
            if id(value) not in seen:
                is_ours = type(value) is kind and vars(value)["_changed"] is changed
                copy = seen[id(value)] = value if is_ours else kind(value)
                vars(copy)["_changed"] = changed
                places: Iterable[Any] = list(copy) if kind is _NestedDict else range(len(copy))
                put: Any = dict.__setitem__ if kind is _NestedDict else list.__setitem__
                for place in places:
                    put(copy, place, watch(copy[place], seen, depth + 1))
            return seen[id(value)]

        dict.__setitem__(self, key, watch(value, {}, 0))


_WATCHED: dict[type, type] = {
    dict: _NestedDict,
    _NestedDict: _NestedDict,
    list: _NestedList,
    _NestedList: _NestedList,
}
