"""A folder in any of Arrow's file systems, and a ledger of what it holds of one project."""

import json
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

import stepwell

_THREADS = 8


class Stamp(NamedTuple):
    """Which state of a file this is. An older copy of a run never replaces a newer one."""

    progress: int  # its rows, or when the run was last heard of
    label: str  # changes with the content


class Bucket:
    def __init__(self, to: str, project: str, pool: ThreadPoolExecutor) -> None:
        if "://" in to:
            self._files, root = fs.FileSystem.from_uri(to)
        else:
            self._files, root = fs.LocalFileSystem(), Path(to).expanduser().absolute().as_posix()
        self._root = root.rstrip("/")
        self._ledger_path = f"{self._root}/_stepwell/{quote(project, safe='')}.json"
        self._ledger = self._read_ledger()
        self._sizes: dict[str, int] = {}
        self._pool = pool
        self._uploads: deque[Future[None]] = deque()
        self._stamps: dict[str, Stamp] = {}
        self.written: list[str] = []

    def survey(self, folders: Iterable[str]) -> None:
        for folder in folders:
            selector = fs.FileSelector(f"{self._root}/{folder}", True, recursive=True)
            for file in self._files.get_file_info(selector):
                self._sizes[file.path.removeprefix(f"{self._root}/")] = file.size

    def lacks(self, name: str, stamp: Stamp) -> bool:
        if name not in self._sizes or name not in self._ledger:
            return True
        held = Stamp(*self._ledger[name])
        return stamp.label != held.label and stamp.progress >= held.progress

    def lacks_copy(self, name: str, source: Path) -> bool:
        """For a file that never changes."""
        return self._sizes.get(name) != source.stat().st_size

    def put(self, name: str, source: Path, stamp: Stamp | None = None, keep: bool = False) -> None:
        """Uploads in the background, and then deletes `source` unless told to `keep` it."""
        self._uploads.append(self._pool.submit(self._put, name, source, stamp, keep))
        self.wait(2 * _THREADS)

    def wait(self, unfinished: int = 0) -> None:
        while len(self._uploads) > unfinished:
            self._uploads.popleft().result()

    def save_ledger(self, scratch: Path) -> None:
        """An entry that another machine's export overwrites costs only one more upload."""
        if self._stamps:
            (draft := scratch / "ledger").write_text(json.dumps(self._read_ledger() | self._stamps))
            self._copy(draft, self._ledger_path)

    def _put(self, name: str, source: Path, stamp: Stamp | None, keep: bool) -> None:
        self._copy(source, f"{self._root}/{name}")
        self.written.append(name)
        if stamp:
            self._stamps[name] = stamp
        if not keep:
            source.unlink()

    def _copy(self, source: Path, path: str) -> None:
        """An object appears whole by itself. A local file is renamed into place."""
        draft = path
        if isinstance(self._files, fs.LocalFileSystem):
            self._files.create_dir(folder := path.rpartition("/")[0])
            draft = f"{folder}/.{os.urandom(8).hex()}"
        fs.copy_files(source, draft, fs.LocalFileSystem(), self._files, use_threads=False)
        if draft != path:
            self._files.move(draft, path)

    def _read_ledger(self) -> dict[str, Stamp]:
        with suppress(FileNotFoundError), self._files.open_input_stream(self._ledger_path) as file:
            text = file.read()
            with suppress(ValueError):  # everything is then uploaded again
                return dict(json.loads(text))
        return {}


def shown(to: str) -> str:
    """Without the keys and options that a URL may carry."""
    return re.sub(r"://.*@", "://", to).partition("?")[0].rstrip("/") if "://" in to else to


@contextmanager
def opened(to: str, project: str, scratch: Path) -> Iterator[Bucket]:
    try:
        with ThreadPoolExecutor(_THREADS) as pool:
            bucket = Bucket(to, project, pool)
            try:
                yield bucket
                bucket.wait()
            except BaseException:
                pool.shutdown(cancel_futures=True)
                with suppress(OSError):  # so that the next export carries on from here
                    bucket.save_ledger(scratch)
                raise
            bucket.save_ledger(scratch)
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        cause = str(error).replace(to, shown(to)).rstrip(". ")
        raise stepwell.StoreError(
            f"Cannot export to {shown(to)}: {cause}. Check the address and the credentials."
        ) from None
