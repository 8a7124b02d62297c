"""What all rich values share.

A value takes its copy of the data when it is made, since loops reuse their buffers, figures and
file names. If that fails it keeps the fault for `log()` to warn of, so training never stops.
"""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from stepwell.kernel.records.encoding import UnstorableError

_MAX_HELD_BYTES = 32 << 20  # a larger file is read only when it is logged
_PACKAGES = {"image": "pillow", "audio": "soundfile", "video": "av"}


class Save(NamedTuple):
    """Where a file goes: a run's store, which returns the path below `media/`, and the step."""

    store: Callable[[int, bytes | Path, str], str]
    step: int


class RichValue(ABC):
    TYPE: ClassVar[str]
    _fault: str | None = None

    def stored(self, save: Save) -> dict[str, Any]:
        """What the row holds, in Trackio's spelling."""
        if self._fault is not None:
            raise UnstorableError(self._fault)
        return {"_type": self.TYPE, **self._fields(save)}

    @abstractmethod
    def _fields(self, save: Save) -> dict[str, Any]: ...

    @contextmanager
    def _keeping_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - codecs and users' objects can raise anything
            self._fault = str(error) or type(error).__name__


class MediaFile(RichValue):
    """A value that is stored as a file: a copy of the one given, or else what `encode` makes."""

    def __init__(
        self, source: Any, caption: object, encode: Callable[[], tuple[bytes, str]]
    ) -> None:
        self.caption = None if caption is None else str(caption)
        self._content: bytes | Path = b""
        self._paths: dict[object, str] = {}
        with self._keeping_faults():
            is_path = isinstance(source, str | os.PathLike)
            self._content, self._extension = _from_file(source) if is_path else encode()

    def _fields(self, save: Save) -> dict[str, Any]:
        if save.store not in self._paths:  # a growing table is logged again and again
            self._paths[save.store] = save.store(save.step, self._content, self._extension)
        return {"file_path": self._paths[save.store], "caption": self.caption}


def _from_file(name: str | os.PathLike[str]) -> tuple[bytes | Path, str]:
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise UnstorableError(f"there is no file {path}")
    return path if path.stat().st_size > _MAX_HELD_BYTES else path.read_bytes(), path.suffix[1:]


def codec(module: str, extra: str) -> Any:
    """Import a module of an extra. The advice names its package, since ours is in no index."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UnstorableError(f"its codec is missing (pip install {_PACKAGES[extra]})") from None


def checked_format(format: str, *known: str) -> str:
    if format.lower() not in known:
        raise UnstorableError(f"its format must be one of {', '.join(known)}, not {format!r}")
    return format.lower()
