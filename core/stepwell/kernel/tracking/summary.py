"""`run.summary`: the last value of each key, and whatever the user sets."""

from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from typing import Any

from stepwell.features.traces.trace import split_traces
from stepwell.kernel.records.decoding import decode, leaves

_MAX_KEY_SETS = 256


class LastValues:
    """The last value that was logged under each key."""

    def __init__(self, load_earlier: Callable[[], Mapping[str, Any]]) -> None:
        self._load_earlier: Callable[[], Mapping[str, Any]] | None = load_earlier
        self._logged: dict[str, Any] = {}
        # Rows are decoded only when the summary is read: this holds the last of each set of keys.
        self._undecoded: dict[tuple[Any, ...], list[bytes]] = {}
        self._latest_keys: tuple[Any, ...] | None = None
        self._latest = [b""]

    def note_row(self, keys: tuple[Any, ...], payload: bytes) -> None:
        if keys == self._latest_keys:
            self._latest[0] = payload
            return
        if self._undecoded.pop(keys, None) is None and len(self._undecoded) > _MAX_KEY_SETS:
            self._decode_rows()
        self._latest_keys = keys
        self._latest = self._undecoded[keys] = [payload]

    def _decode_rows(self) -> None:
        self._latest_keys = None
        for keys in list(self._undecoded):
            for payload in self._undecoded.pop(keys, ()):
                self._logged.update(leaves(split_traces(decode(payload))[0]))

    def read(self) -> dict[str, Any]:
        self._decode_rows()
        if load := self._load_earlier:
            self._logged = {**load(), **self._logged}
            self._load_earlier = None
        return self._logged


class Summary(MutableMapping[str, Any]):
    """A value that is set stays, whatever is logged under its key later."""

    def __init__(
        self,
        store: Callable[[Mapping[str, Any], Collection[str]], bytes],
        chosen: Mapping[str, Any],
        logged: LastValues,
    ) -> None:
        self._store = store
        self._chosen = dict(chosen)
        self._logged = logged

    def _values(self) -> dict[str, Any]:
        return {**self._logged.read(), **self._chosen}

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
        self._chosen.update(decode(self._store(dict(values, **more), ())))

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        del self._chosen[key]
        self._store({}, [key])

    def __getitem__(self, key: str) -> Any:
        return self._chosen[key] if key in self._chosen else self._values()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __repr__(self) -> str:
        return repr(self._values())
