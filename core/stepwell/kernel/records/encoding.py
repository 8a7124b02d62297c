"""Turns what users log into stored JSON."""

import math
import numbers
import os
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from typing import Any
from uuid import UUID

import orjson

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.records.tensors import Fetched, fetch_tensors, is_on_device

MAX_DEPTH = 64
MAX_ITEMS = 1_000_000
MAX_VALUE_BYTES = 32 << 20
MAX_ROW_BYTES = 64 << 20

Encoder = Callable[[Any], Any]
Path = tuple[str, ...]


class UnstorableError(Exception):
    """Says why a value cannot be stored."""


def encode_quickly(row: object) -> bytes | None:
    """The JSON of an ordinary row in one call, or None if the row needs a `Snapshot`."""
    try:
        payload = orjson.dumps(row, _from_plain_array, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError:
        return None
    if payload[0] != 0x7B or len(payload) > MAX_ITEMS:  # a shorter row is within every size limit
        return None
    # orjson writes NaN as null. Looking for its "u" first is several times quicker, and `rfind`
    # skips through digits twice as fast as `in`.
    return None if 0x75 in payload and payload.rfind(b"null") >= 0 else payload


def _from_plain_array(array: Any) -> Any:
    """Other things have a shape too, such as a pandas Series, and may have an encoder."""
    module = type(array).__module__
    if module == "numpy" or (module == "torch" and array.is_cpu):  # the usual two, first
        return _from_array(array)
    # A `Snapshot` fetches all of a device's tensors at once.
    if module.startswith(("numpy", "torch", "jax")) and not is_on_device(array):
        return _from_array(array)
    raise TypeError


def _from_array(array: Any) -> Any:
    """Python values from a numpy, torch or JAX scalar or array, without importing any of them."""
    if shape := array.shape:
        size = math.prod(shape)
        if size > MAX_ITEMS:
            raise UnstorableError(f"it has more than {MAX_ITEMS:,} items")
        if size == 1 and hasattr(array, "numel"):  # torch code treats these as scalars
            return array.item()
    return array.tolist()


def storable_text(text: str) -> str:
    """`text` with lone surrogates, which UTF-8 cannot hold, spelled out."""
    return str.encode(text, "utf-8", "backslashreplace").decode()


class Snapshot:
    """A careful copy of a mapping in JSON types. A value that cannot be stored is left out."""

    def __init__(
        self, mapping: object, find_encoder: Callable[[type], Encoder | None] = lambda _: None
    ) -> None:
        if not isinstance(mapping, Mapping):
            raise UsageError(
                f"Expected a dict such as {{'loss': 0.1}}, not {type(mapping).__name__}."
            )
        self.dropped: dict[str, str] = {}
        self.non_finite: dict[str, float] = {}
        self._find_encoder = find_encoder
        self._ancestors = {id(mapping)}
        self._items = 0
        self._row = mapping
        self._fetched: dict[int, Fetched] | None = None
        self.values = self._mapping(mapping, ())
        self.payload = self._dump()

    def _dump(self) -> bytes:
        payload = orjson.dumps(self.values)
        if len(payload) <= MAX_VALUE_BYTES:
            return payload
        room = MAX_ROW_BYTES
        sizes = {key: len(orjson.dumps({key: value})) for key, value in self.values.items()}
        for key in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[key]
            if sizes[key] > MAX_VALUE_BYTES or room < 0:
                del self.values[key]
                self.dropped[key[:200]] = (
                    f"the limit is {MAX_VALUE_BYTES >> 20} MB of JSON for a value "
                    f"and {MAX_ROW_BYTES >> 20} MB for a row"
                )
        return orjson.dumps(self.values)

    def _mapping(self, mapping: Mapping[Any, Any], path: Path) -> dict[str, Any]:
        copy: dict[str, Any] = {}
        for key in list(mapping):
            name = key if type(key) is str and key.isascii() else _key_name(key, mapping, copy)
            if not path:
                self._items = 0
            try:
                copy[name] = self.entry(name, mapping[key], path)
            except Exception as error:  # users' objects can raise anything
                if path and self._items > MAX_ITEMS:
                    raise
                self.dropped["/".join((*path, name))] = str(error) or type(error).__name__
        return copy

    def entry(self, name: str, value: Any, path: Path) -> Any:
        if type(value) is float and math.isfinite(value):
            return value
        if self._fetched and (found := self._fetched.get(id(value))):
            return self.entry(name, found.value, path)
        return self.value(value, (*path, name))

    def value(self, value: Any, path: Path) -> Any:
        if value is None or value is True or value is False or type(value) is orjson.Fragment:
            return value
        if isinstance(value, Enum):
            return self.value(value.value, path)
        if isinstance(value, float):
            return self._float(float(value), path)
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, int):
            return _integer(int(value))
        if id(value) in self._ancestors:
            return self.cycle()
        if len(self._ancestors) > MAX_DEPTH:
            raise UnstorableError(f"it is nested more than {MAX_DEPTH} deep")
        self._ancestors.add(id(value))
        try:
            return self._compound(value, path)
        finally:
            self._ancestors.remove(id(value))

    def _compound(self, value: Any, path: Path) -> Any:
        if encoder := self._find_encoder(type(value)):
            return self.value(encoder(value), path)
        if isinstance(value, type):
            return self.unknown(value, path)
        if isinstance(value, bytes | bytearray):
            return self.text(value.decode(errors="backslashreplace"))
        if isinstance(value, Mapping | Sequence | Set):
            self._items += len(value)
            if self._items > MAX_ITEMS:
                raise UnstorableError(f"it has more than {MAX_ITEMS:,} items")
            if isinstance(value, Mapping):
                return self._mapping(value, path)
            return self.sequence(sorted(value, key=repr) if isinstance(value, Set) else value, path)
        if hasattr(value, "tolist") and hasattr(value, "shape"):
            plain = self._array(value)
            if type(plain) is not type(value):  # numpy's longdouble returns itself
                return self.value(plain, path)
        if isinstance(value, numbers.Number) and not isinstance(value, complex):
            return self._float(float(value), path)  # type: ignore[arg-type]
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, os.PathLike):
            return self.text(os.fsdecode(value))
        if isinstance(value, UUID):
            return str(value)
        if is_dataclass(value):
            return self._mapping({f.name: getattr(value, f.name) for f in fields(value)}, path)
        return self.unknown(value, path)

    def _array(self, array: Any) -> Any:
        if self._fetched is None and is_on_device(array):
            self._fetched = fetch_tensors(self._row)
        found = self._fetched.get(id(array)) if self._fetched else None
        return found.value if found else _from_array(array)

    def _float(self, number: float, path: Path) -> float | str:
        if math.isfinite(number):
            return number
        if "_value" not in path:  # a gap in a table is no sign of a diverging run
            self.non_finite.setdefault("/".join(path), number)
        return str(spell_floats(number))

    # Configs are stored by other rules than metrics; these are the points where they differ.

    def text(self, text: str) -> str:
        return storable_text(text)

    def sequence(self, items: Sequence[Any], path: Path) -> list[Any]:
        return [self.value(item, path) for item in items]

    def cycle(self) -> Any:
        raise UnstorableError("it contains itself")

    def unknown(self, value: Any, path: Path) -> Any:
        raise UnstorableError(f"a {type(value).__name__} is not a number, text, list or dict")


def _integer(number: int) -> int | str | orjson.Fragment:
    if -(1 << 63) <= number < 1 << 63:
        return number
    if number.bit_length() < 1024:
        return orjson.Fragment(str(number))
    return str(number)  # most JSON parsers reject a number beyond the range of a double


def _key_name(key: object, mapping: Mapping[Any, Any], taken: Mapping[str, Any]) -> str:
    """Text for a key, distinct from every other key's: `1` must not replace `"1"`."""
    name = storable_text(key if isinstance(key, str) else str(key))
    while name in taken or (name != key and name in mapping):
        name += "_"
    return name
