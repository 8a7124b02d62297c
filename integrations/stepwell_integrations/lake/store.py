"""A folder or a bucket, in which a file appears whole or not at all."""

import io
import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, unquote

import pyarrow as pa
from pyarrow import fs

import stepwell
from stepwell_integrations.lake.address import shown, split, without_secrets

_DRAFTS = "_stepwell/drafts"
_PIECE = 10 << 20  # Arrow sends parts of this size
_PARTS_IN_FLIGHT = 7  # of its eight threads, which leaves one for rows
_S3_OPTIONS = ("region", "scheme", "endpoint_override", "tls_ca_file_path", "tls_ca_dir_path")
_S3_SWITCHES = ("allow_bucket_creation", "allow_bucket_deletion")
_THREADS = 16

Item = TypeVar("Item")
Result = TypeVar("Result")


class Entry(NamedTuple):
    name: str  # below the root
    size: int
    modified: float  # in seconds, by the store's clock


class Store:
    """Any thread may use it. A request to S3 fails once it has stalled for `patience` seconds."""

    def __init__(self, place: str, patience: float = 15.0, attempts: int = 3) -> None:
        self.shown = shown(place)
        self.counts: Counter[str] = Counter()  # calls by kind, bytes, and files `uploading`
        self._place = place
        self._counting = threading.Lock()
        self.get_unchanging = cache(self.get)
        self._patience = patience
        self._moved_at, self._is_stalled = 0.0, False
        with self.explained("use"):
            self.files, root = _file_system(place, patience, attempts)
        self.root = root.rstrip("/")
        self.is_local = isinstance(self.files, fs.LocalFileSystem)

    @property
    def moved_at(self) -> float:
        """Tell when it last got on. Arrow hides how far a part is, but S3's fails if it stalls."""
        is_uploading = self.counts["uploading"] and self._place.startswith("s3://")
        return time.monotonic() if is_uploading and not self._is_stalled else self._moved_at

    def _got_on(self, has_stored: bool = False) -> None:
        """Note an answer. Once an upload has failed, only bytes that are stored count."""
        if has_stored or not self._is_stalled:
            self._moved_at, self._is_stalled = time.monotonic(), False

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    @contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        """Turn the store's faults into a `StoreError` that shows no credentials."""
        try:
            yield
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            cause = without_secrets(str(error), self._place).rstrip(". ")
            raise stepwell.StoreError(
                f"Cannot {verb} {self.shown}: {cause}. Check the address and the credentials."
            ) from None

    def list(self, folder: str, recursive: bool = True) -> list[Entry]:
        """List the files in a folder, which need not exist."""
        start = len(self.root) + 1
        return [
            Entry(each.path[start:], each.size, (each.mtime_ns or 0) / 1e9)
            for each in self._listed(folder, recursive)
            if each.is_file
        ]

    def folders(self, folder: str) -> "tuple[str, ...]":
        listed = self._listed(folder, recursive=False)
        return tuple(each.base_name for each in listed if each.type == fs.FileType.Directory)

    def _listed(self, folder: str, recursive: bool) -> Any:
        self._count("list")
        return self._info(fs.FileSelector(self.path(folder), True, recursive))

    def _info(self, wanted: Any) -> Any:
        info = self.files.get_file_info(wanted)
        self._got_on()
        return info

    def find(self, name: str) -> Entry | None:
        self._count("head")
        info = self._info(self.path(name))
        return Entry(name, info.size, (info.mtime_ns or 0) / 1e9) if info.is_file else None

    def get(self, name: str) -> bytes:
        self._count("get")
        with _noticing_loss(), self.files.open_input_file(self.path(name)) as file:
            content: bytes = file.read()
        self._count("bytes_read", len(content))
        self._got_on()
        return content

    def open(self, name: str) -> io.RawIOBase:
        """Open a file to read parts of it. Each read is a request."""
        self._count("head")
        return _CountedFile(self, self.files.open_input_file(self.path(name)))

    def download(self, name: str, to: Path) -> None:
        with self.open(name) as source, to.open("wb") as file:
            shutil.copyfileobj(source, file, _PIECE)

    def put(self, name: str, content: bytes | Path) -> None:
        """Add a file, or replace it. Once this returns, it is on lasting storage."""
        self._count("put")
        is_file = isinstance(content, Path)
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source:
            if self.is_local:
                self._put_local(name, source)
            elif is_file:
                self._put_object(name, source)
            else:
                with self.files.open_output_stream(self.path(name), compression=None) as file:
                    file.write(content)
            self._count("bytes_written", source.seek(0, io.SEEK_END))
        self._got_on(has_stored=True)

    def _put_object(self, name: str, source: Any) -> None:
        file = self.files.open_output_stream(self.path(name), compression=None)
        try:
            with self._uploading():
                self._copy(source, file)
                file.close()
        except BaseException:  # Arrow cannot abort an upload: closing it stores what it has
            with suppress(OSError):
                file.close()
                if (stored := self.find(name)) and stored.size < source.seek(0, io.SEEK_END):
                    self.delete(name)
            raise

    @contextmanager
    def _uploading(self) -> Iterator[None]:
        self._count("uploading")
        try:
            yield
        except OSError:  # a stall takes up to twice the patience to be noticed
            self._moved_at = max(self._moved_at, self.moved_at - 2 * self._patience)
            self._is_stalled = True
            raise
        finally:
            self._count("uploading", -1)

    def _copy(self, source: Any, file: Any) -> None:
        """Copy a few parts at a time. Arrow would queue all, and let each time out in turn."""
        queued = 0
        while piece := source.read(_PIECE):
            file.write(piece)
            queued += len(piece) == _PIECE
            at_once = 1 if self._is_stalled else _PARTS_IN_FLIGHT / max(self.counts["uploading"], 1)
            if self.is_local or queued >= at_once:
                file.flush()
                self._got_on(has_stored=True)
                queued = 0

    def _put_local(self, name: str, source: Any) -> None:
        draft = f"{_DRAFTS}/{os.urandom(8).hex()}"
        os.makedirs(self.path(_DRAFTS), exist_ok=True)
        try:
            with open(self.path(draft), "xb") as file:
                self._copy(source, file)
                os.fsync(file.fileno())
            self._rename(draft, name)
        finally:
            Path(self.path(draft)).unlink(missing_ok=True)

    def _rename(self, name: str, to: str) -> None:
        os.makedirs(os.path.dirname(self.path(to)), exist_ok=True)
        os.replace(self.path(name), self.path(to))
        with suppress(OSError):  # Windows cannot open a folder
            folder = os.open(os.path.dirname(self.path(to)), os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def move(self, name: str, to: str) -> None:
        self._count("move")
        if self.is_local:
            self._rename(name, to)
        else:
            with _noticing_loss():
                self.files.move(self.path(name), self.path(to))

    def delete(self, name: str) -> None:
        """Remove a file, if it is there."""
        self._count("delete")
        with suppress(FileNotFoundError):
            if self.is_local:
                os.unlink(self.path(name))
            else:
                self.files.delete_file(self.path(name))
        self._got_on()

    def _count(self, what: str, amount: int = 1) -> None:
        with self._counting:
            self.counts[what] += amount


def tells_of_loss(message: str) -> bool:
    """Whether an error of Arrow, S3 or DuckDB says that a file is not there."""
    signs = ("No such file", "No files found", "Path does not exist")
    return any(sign in message for sign in (*signs, "NO_SUCH_KEY", "RESOURCE_NOT_FOUND"))


@contextmanager
def _noticing_loss() -> Iterator[None]:
    """Arrow raises a plain `OSError` for an object that goes after it was opened."""
    try:
        yield
    except OSError as error:
        if tells_of_loss(str(error)):
            raise FileNotFoundError(str(error)) from None
        raise


class _CountedFile(io.RawIOBase):
    def __init__(self, store: Store, file: Any) -> None:
        self._store, self._file = store, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def read(self, size: int = -1) -> bytes:
        with _noticing_loss():
            content: bytes = self._file.read(None if size < 0 else size)
        self._store._count("get")
        self._store._count("bytes_read", len(content))
        return content

    def readinto(self, buffer: Any) -> int:
        content = self.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        self._file.close()
        super().close()


def in_parallel(call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Make requests on several threads, and return their results in order."""
    if len(items) < 2 or not threading.main_thread().is_alive():  # at exit, no pool can start
        return list(map(call, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(call, items))


def _file_system(place: str, patience: float, attempts: int) -> tuple[fs.FileSystem, str]:
    if "://" not in place:
        return fs.LocalFileSystem(), Path(place).expanduser().absolute().as_posix()
    if not place.startswith("s3://"):
        files, root = fs.FileSystem.from_uri(place)
        return files, root
    url = split(place)
    given = dict(parse_qsl(url.options))
    if unknown := given.keys() - {*_S3_OPTIONS, *_S3_SWITCHES}:
        raise pa.ArrowInvalid(f"it has the unknown option {min(unknown)!r}")
    options: dict[str, Any] = {
        name: value.lower() in ("1", "true") if name in _S3_SWITCHES else value
        for name, value in given.items()
    }
    if url.credentials:
        key, _, secret = url.credentials.partition(":")
        options |= {"access_key": unquote(key), "secret_key": unquote(secret)}
    variable = os.environ.get
    if endpoint := variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"):
        options.setdefault("endpoint_override", endpoint)
    if "region" not in options:  # AWS says where a bucket is, whatever the variables hold
        options["region"] = (
            variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or "us-east-1"
            if "endpoint_override" in options
            else fs.resolve_s3_region(url.path.partition("/")[0])
        )
    if int(pa.__version__.partition(".")[0]) >= 21:
        options["allow_delayed_open"] = True  # a small file then takes one request, not three
    retries = fs.AwsStandardS3RetryStrategy(max_attempts=attempts)
    timeouts = {"connect_timeout": min(patience, 5.0), "request_timeout": patience}
    return fs.S3FileSystem(**options, **timeouts, retry_strategy=retries), unquote(url.path)
