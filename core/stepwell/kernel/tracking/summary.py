"""`run.summary`: for each key, the latest value that was logged or set."""

from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from typing import Any

from stepwell.kernel.records.decoding import decode, leaves, without_addresses
from stepwell.kernel.state import registry

_MAX_KEY_SETS = 256


class OwnValues:
    """What this attempt has logged and set. A plain class, since `log()` comes through here."""

    def __init__(self) -> None:
        self.logged: dict[str, Any] = {}
        self.chosen: dict[str, Any] = {}  # set, and not logged since
        self.latest = [b""]  # the last row
        # Rows are decoded only when the summary is used: this holds the last of each set of keys.
        self._undecoded: dict[tuple[Any, ...], list[bytes]] = {}
        self._latest_keys: tuple[Any, ...] | None = None

    def note_row(self, keys: tuple[Any, ...], payload: bytes) -> None:
        if keys == self._latest_keys:
            self.latest[0] = payload
            return
        if self._undecoded.pop(keys, None) is None and len(self._undecoded) > _MAX_KEY_SETS:
            self.decode_rows()
        self._latest_keys = keys
        self.latest = self._undecoded[keys] = [payload]

    def decode_rows(self) -> None:
        self._latest_keys = None
        for keys in list(self._undecoded):
            for payload in self._undecoded.pop(keys, ()):
                row = dict(leaves(registry.as_stored(decode(payload))))
                self.logged.update(row)
                self.chosen = without_addresses(self.chosen, row)


class Summary(MutableMapping[str, Any]):
    """A value that is set stays until one is logged under its key."""

    def __init__(
        self,
        store: Callable[[Mapping[str, Any], Collection[str]], bytes],
        set_earlier: Mapping[str, Any],
        load_earlier: Callable[[], Mapping[str, Any]],
    ) -> None:
        self._store = store
        self._set_earlier = dict(set_earlier)
        self._load_earlier: Callable[[], Mapping[str, Any]] | None = load_earlier
        self._earlier: Mapping[str, Any] = {}
        self._own = OwnValues()

    def _values(self) -> dict[str, Any]:
        self._own.decode_rows()
        if load := self._load_earlier:
            self._earlier, self._load_earlier = load(), None
        nested = {key: value for key, value in self._set_earlier.items() if type(value) is dict}
        logged = {**self._earlier, **self._own.logged}
        values = {
            **self._set_earlier,
            **logged,
            **without_addresses(nested, self._own.logged),
            **self._own.chosen,
        }
        return values | {key: value for key, value in leaves(self._own.chosen) if key in logged}

    def __getattr__(self, name: str) -> Any:
        """`summary.best` for `summary["best"]`."""
        if name.startswith("_") or name not in self:
            raise AttributeError(f"The summary has no {name!r}.")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self[name] = value

    def update(self, values: Any = (), /, **more: Any) -> None:
        self._own.decode_rows()
        chosen = decode(self._store(dict(values, **more), ()))
        self._own.chosen = without_addresses(self._own.chosen, dict(leaves(chosen))) | chosen

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._own.chosen.pop(key, None)
        if key in self._set_earlier:
            del self._set_earlier[key]
            self._earlier = {name: value for name, value in self._earlier.items() if name != key}
        self._store({}, [key])

    def __getitem__(self, key: str) -> Any:
        self._own.decode_rows()
        return self._own.chosen[key] if key in self._own.chosen else self._values()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __repr__(self) -> str:
        return repr(self._values())
