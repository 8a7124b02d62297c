"""The framing of an event file: a length, its checksum, the data, and the data's checksum."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from google_crc32c import value as crc32c

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_FRAME = _HEADER.size + _FOOTER.size


def _masked(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_records(file: Path, on_fault: Callable[[str, int], None]) -> Iterator[tuple[bytes, int]]:
    """Each sound record, with the offset of its end."""
    size, end = file.stat().st_size, 0
    lengths: dict[bytes, int] = {}  # few headers recur, so each is checked once
    with file.open("rb", buffering=1 << 20) as stream:
        read, footer_of = stream.read, _FOOTER.pack
        while end < size:
            start, header = end, read(12)
            if (length := lengths.get(header)) is None and len(header) == _HEADER.size:
                length, checksum = _HEADER.unpack(header)
                if checksum != _masked(header[:8]):
                    return on_fault("damaged end(s) of a file", start)
                lengths[header] = length
            if length is None or (end := start + length + _FRAME) > size:
                return on_fault("cut-off last record(s)", start)
            data = read(length)
            if read(4) == footer_of(_masked(data)):
                yield data, end
            else:
                on_fault("damaged record(s)", start)
    return None
