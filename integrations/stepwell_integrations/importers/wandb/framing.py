"""The framing of a `.wandb` file: blocks of 32 KB, in which records lie as checksummed chunks."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from zlib import crc32

import stepwell

MAX_RECORD_BYTES = 64 << 20

_SIGNATURE = b":W&B\xe1\xbe\x00"  # the last byte is the version
_BLOCK = 32 << 10
_HEADER = struct.Struct("<IHB")  # the checksum of the kind and the data; the length; the kind
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_CHECKSUM_OF_KIND = [crc32(bytes([kind])) for kind in range(256)]

OnFault = Callable[[str, int], None]  # what was skipped, and where in the file


def read_records(file: Path, on_fault: OnFault) -> Iterator[tuple[bytes, int]]:
    """Yield each sound record, with the offset of its end."""
    begun: bytearray | None = None
    is_lost, end = False, 0  # whether the fault that is being passed over has been reported
    for kind, data, end in _chunks(file):
        if kind == _WHOLE and begun is None:
            is_lost = False
            yield data, end
        elif kind in (_MIDDLE, _LAST) and begun is not None:
            begun += data
            if len(begun) > MAX_RECORD_BYTES:
                on_fault(f"record(s) of over {MAX_RECORD_BYTES >> 20} MB", end)
                begun, is_lost = None, True
            elif kind == _LAST:
                yield bytes(begun), end
                begun = None
        else:
            if not is_lost and (kind != _FIRST or begun is not None):
                on_fault("cut-off last record(s)" if kind < 0 else "damaged stretch(es)", end)
            begun = bytearray(data) if kind == _FIRST else None
            is_lost = kind not in (_WHOLE, _FIRST)
            if kind == _WHOLE:
                yield data, end
    if begun is not None:
        on_fault("cut-off last record(s)", end)


def _chunks(file: Path) -> Iterator[tuple[int, bytes, int]]:
    """Yield each chunk's kind, data and end. The kind is 0 if it is damaged, and -1 if cut off."""
    header_at, size = _HEADER.unpack_from, _HEADER.size
    with file.open("rb", buffering=1 << 20) as stream:
        block, offset, place = stream.read(_BLOCK), 0, len(_SIGNATURE)
        if not _SIGNATURE.startswith(block[:place]):
            raise stepwell.UsageError(f"{file} does not start as a known kind of .wandb file does.")
        while block:
            filled = len(block)
            while place + size <= filled:
                checksum, length, kind = header_at(block, place)
                start, place = place, place + size + length
                data = block[start + size : place]
                if place <= filled and crc32(data, _CHECKSUM_OF_KIND[kind]) == checksum:
                    yield kind, data, offset + place
                elif not block[start:].strip(b"\0"):  # padding
                    place = filled
                else:  # its length may be sound, and if not, the next block starts afresh
                    yield -(filled < place <= _BLOCK), b"", offset + start
            if filled < _BLOCK:  # the end, though a live run may have written more since
                yield from [(-1, b"", offset + place)] * any(block[place:])
                return
            block, offset, place = stream.read(_BLOCK), offset + _BLOCK, 0
