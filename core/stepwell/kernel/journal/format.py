"""The bytes of a journal.

A segment is lines of five fields, each ended by a tab: CRC-32, kind, step, timestamp and JSON. JSON
holds no raw tab or newline, so one `split` takes a batch apart, with no loop over its rows. The
first line is the header. Unused space at the end is zeros.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from time import time_ns
from typing import NamedTuple
from zlib import crc32

import orjson

from stepwell.kernel.errors import FormatError
from stepwell.kernel.records.model import Attempt, timestamp
from stepwell.kernel.records.stream import METRICS, Records

JOURNAL_VERSION = 2
SEGMENT_SUFFIX = ".journal"
OWNER_SUFFIX = ".owner"
# A record's sequence number is its segment times this, plus its line. No segment has more lines.
_LINES_PER_SEGMENT = 1_000_000
_HEADER = "h"
_START = re.compile(rb"\w{8}\t[\w.-]+\t-?\d{1,19}\t[\d:.T+-]{32}\t")
ROW = "m"  # how a line spells the commonest kind, since Python shares strings of one letter


class Header(NamedTuple):
    """Who writes a journal. A guest is a forked child or an unpickled copy of the run."""

    writer_id: str
    attempt: Attempt
    lock_scope: str  # where the writer's lock can be seen; empty on a local file system
    version: int = JOURNAL_VERSION

    @property
    def is_guest(self) -> bool:
        return self.writer_id != self.attempt.id

    def encode(self) -> bytes:
        fields = {**self._asdict(), "attempt": self.attempt._asdict(), "version": JOURNAL_VERSION}
        return encode_record(_HEADER.encode(), 0, orjson.dumps(fields))


class Position(NamedTuple):
    """A place between two records."""

    segment: int = 0
    line: int = 0
    byte: int = 0

    @property
    def sequence(self) -> int:
        return self.segment * _LINES_PER_SEGMENT + self.line


class Lines(NamedTuple):
    """A journal's records as columns, their kinds mixed."""

    sequences: Sequence[int]
    kinds: list[str]
    steps: list[str]
    timestamps: list[str]
    payloads: list[str]

    def where(self, keep: Sequence[bool]) -> "Lines":
        return Lines._make(list(compress(column, keep)) for column in self)

    def of_kind(self, kind: str) -> "Lines":
        return self.where(list(map(kind.__eq__, self.kinds)) if kind in self.kinds else [])

    def by_kind(self, writer_id: str) -> Iterator[Records]:
        kinds = set(self.kinds)
        for kind in kinds:
            lines = self if len(kinds) == 1 else self.of_kind(kind)
            name = METRICS if kind == ROW else kind
            yield Records(name, lines.sequences, *lines[2:], writer_id)


class Batch(NamedTuple):
    lines: Lines
    end: Position
    size: int
    garbled: int  # lines that failed their check although a sound one follows


def segment_path(folder: Path, writer_id: str, number: int) -> Path:
    return folder / f"{writer_id}.{number:06d}{SEGMENT_SUFFIX}"


_this_second = (0, b"", b"")  # its start in microseconds, and records with its date filled in


def encode_record(kind: bytes, step: int, payload: bytes) -> bytes:
    """Make a line. Padding a number is slow, so it is asked for only where it is needed."""
    global _this_second
    start, full, padded = _this_second
    micros = time_ns() // 1000 - start
    if 100_000 <= micros < 1_000_000:
        body = full % (kind, step, micros, payload)
    else:
        if not 0 <= micros < 100_000:  # formatting a date costs as much as the rest of `log()`
            second, micros = divmod(start + micros, 1_000_000)
            line = f"%b\t%d\t{timestamp(second)}\t%b\t".encode()
            full, padded = (line.replace(b".000000", each) for each in (b".%d", b".%06d"))
            _this_second = (second * 1_000_000, full, padded)
        body = padded % (kind, step, micros, payload)
    crc = crc32(body)
    return (b"%x\t%b\n" if crc > 0xFFFFFFF else b"%08x\t%b\n") % (crc, body)


def read_header(path: Path) -> Header | None:
    with path.open("rb") as file:
        line = file.readline().removesuffix(b"\n")
    if not _is_sound(line) or line[9:10] != _HEADER.encode():
        return None
    fields = orjson.loads(line.split(b"\t")[4])
    if fields["version"] > JOURNAL_VERSION:
        raise FormatError(f"A newer Stepwell wrote {path}. Upgrade Stepwell to store its rows.")
    attempt = Attempt(**fields.pop("attempt"))
    return Header(attempt=attempt._replace(tags=tuple(attempt.tags)), **fields)


def read_trusted(path: Path, start: Position, stop: int) -> Batch:
    """Read the whole records before byte `stop` of a segment that this process is writing."""
    data = _read(path, start, stop - start.byte)
    size = data.rfind(b"\n") + 1
    fields = str(memoryview(data)[:size], "utf-8").split("\t")
    count, rest = divmod(len(fields), 5)
    if rest != 1 or data.find(0, 0, size) >= 0:
        raise ValueError(f"{path} is garbled")
    lines = _columns(range(start.sequence, start.sequence + count), fields)
    return Batch(lines, Position(start.segment, start.line + count, start.byte + size), size, 0)


def read_checked(path: Path, start: Position, skip_garbled: bool) -> Batch:
    """Read the sound records. A torn last one is left out."""
    lines = _read(path, start, -1).split(b"\n")[:-1]
    sound = list(map(_is_sound, lines))
    if not skip_garbled and False in sound:
        del sound[sound.index(False) :]
    while sound and not sound[-1]:
        sound.pop()
    sequences = list(compress(range(start.sequence, start.sequence + len(sound)), sound))
    fields = b"".join(compress(lines, sound)).decode().split("\t")
    size = sum(map(len, lines[: len(sound)])) + len(sound)
    end = Position(start.segment, start.line + len(sound), start.byte + size)
    return Batch(_columns(sequences, fields), end, size, sound.count(False))


def _read(path: Path, start: Position, size: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        if start.byte:
            file.seek(start.byte)
        return file.read(size)


def _is_sound(line: bytes) -> bool:
    is_shaped = line.count(b"\t") == 5 and _START.match(line) is not None
    return is_shaped and line[:9] == b"%08x\t" % crc32(line[9:])


def _columns(sequences: Sequence[int], fields: list[str]) -> Lines:
    first = int(fields[1:2] == [_HEADER])  # without it, most batches are of one kind
    return Lines._make([sequences[first:], *(fields[5 * first + n :: 5] for n in (1, 2, 3, 4))])
