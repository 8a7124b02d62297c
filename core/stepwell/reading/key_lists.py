"""Lists of keys, shared by everything that has the same ones, so that 20,000 are parsed once."""

import json
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain

import orjson

KeyPath = tuple[str, ...]  # the keys that lead to a value through nested dicts


class KeyList:
    """Never changes. Each key has an `a/b` address, which a nested and a literal key can share."""

    def __init__(self, addresses: list[str] | bytes, nested_paths: bytes = b"") -> None:
        """`addresses` may still be JSON, with a line for each."""
        self._addresses = addresses
        self._nested_paths = nested_paths

    @cached_property
    def addresses(self) -> list[str]:
        listed = self._addresses
        return orjson.loads(listed) if isinstance(listed, bytes) else listed

    def place_of(self, address: str) -> int:
        """Find one address, or -1, without parsing the others."""
        if not isinstance(text := self._addresses, bytes) or "addresses" in vars(self):
            return self.places.get(address, -1)
        at = text.find(b"\n  " + json.dumps(address, ensure_ascii=False).encode(errors="replace"))
        return text.count(b"\n", 0, at) if at >= 0 else -1

    @classmethod
    def of(cls, paths: Sequence[KeyPath]) -> "KeyList":
        is_nested = max(map(len, paths), default=1) > 1
        return cls(list(map("/".join, paths)), orjson.dumps(paths) if is_nested else b"")

    @cached_property
    def stored(self) -> bytes:
        lines = orjson.dumps(self.addresses, option=orjson.OPT_INDENT_2)
        return zlib.compress(lines + b"\0" + self._nested_paths, 1)

    @cached_property
    def paths(self) -> list[KeyPath]:
        if not self._nested_paths:
            return list(zip(self.addresses))
        return list(map(tuple, orjson.loads(self._nested_paths)))

    @cached_property
    def places(self) -> dict[str, int]:
        return dict(zip(self.addresses, range(len(self.addresses)), strict=True))

    @cached_property
    def shared(self) -> dict[str, list[int]]:
        """The places of each address that has several, the literal key first."""
        places: dict[str, list[int]] = {}
        if self._nested_paths and len(self.places) < len(self):
            for place in sorted(range(len(self)), key=lambda place: len(self.paths[place])):
                places.setdefault(self.addresses[place], []).append(place)
        return {address: found for address, found in places.items() if len(found) > 1}

    def under(self, key: str) -> list[str]:
        """List the addresses that start with `key/`."""
        ordered = self._sorted
        return ordered[bisect_left(ordered, key + "/") : bisect_left(ordered, key + "0")]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.addresses)

    def __len__(self) -> int:
        return len(self.addresses)

    def __iter__(self) -> Iterator[str]:
        return iter(self.addresses)

    def __contains__(self, address: object) -> bool:
        return address in self.places


@lru_cache(32)
def restored(stored: bytes) -> KeyList:
    """Reverse `KeyList.stored`. The same bytes give the same object."""
    addresses, _, paths = zlib.decompress(stored).partition(b"\0")
    keys = KeyList(addresses, paths)
    keys.stored = stored
    return keys


@lru_cache(8)
def all_addresses(*lists: KeyList) -> KeyList:
    """List each address once, in order of first use."""
    if len(lists) == 1 and not lists[0].shared and not lists[0]._nested_paths:
        return lists[0]
    return KeyList(list(dict.fromkeys(chain.from_iterable(lists))))
