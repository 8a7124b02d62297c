"""The journals in a project's folder, whoever wrote them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stepwell.kernel.errors import FormatError
from stepwell.kernel.journal import format, ownership
from stepwell.kernel.journal.format import Batch, Header, Position
from stepwell.kernel.journal.ownership import Liveness
from stepwell.kernel.storage.location import Location, list_folder


class FoundJournal(NamedTuple):
    writer_id: str
    liveness: Liveness
    owner: Path
    segments: dict[int, Path]

    def header(self) -> Header | None:
        """Every file starts with it, so one sound copy is enough."""
        for path in (self.owner, *self.segments.values()):
            with suppress(FileNotFoundError):
                if header := format.read_header(path):
                    return header
        return None

    def batches(self, start: Position) -> Iterator[Batch]:
        # While a writer may be at work, a bad line may be one that has not arrived in full.
        skip_garbled = self.liveness is Liveness.GONE
        for number, path in self.segments.items():
            if number < start.segment:
                continue
            position = start if number == start.segment else Position(number)
            try:
                batch = format.read_checked(path, position, skip_garbled)
                unfinished = not skip_garbled and batch.end.byte < path.stat().st_size
            except FileNotFoundError:  # stored and trimmed by another process
                continue
            if batch.size:
                yield batch
            if unfinished:
                return


def find_journals(location: Location, but: str = "") -> list[FoundJournal]:
    states = {w: _liveness(location, w) for w in _list_segments(location) if w != but}
    # Listed again now: a writer that has just died may have added a segment since.
    segments = _list_segments(location) if states else {}
    return [
        FoundJournal(writer, state, ownership.owner_path(location, writer), segments[writer])
        for writer, state in states.items()
        if writer in segments
    ]


def readable_journals(location: Location) -> list[tuple[FoundJournal, Header]]:
    """With their headers, less those that are another user's or a newer Stepwell's."""
    found = []
    for journal in find_journals(location):
        with suppress(OSError, FormatError):
            if header := journal.header():
                found.append((journal, header))
    return found


def live_headers(location: Location) -> list[Header]:
    """Those of the attempts that are alive."""
    found = readable_journals(location)
    return [h for journal, h in found if journal.liveness is Liveness.ALIVE and not h.is_guest]


def live_writers(location: Location) -> set[str]:
    writers = _list_segments(location)
    return {writer for writer in writers if _liveness(location, writer) is Liveness.ALIVE}


def _liveness(location: Location, writer_id: str) -> Liveness:
    try:
        return ownership.liveness(location, writer_id)
    except FormatError:  # replay says so, and leaves it
        return Liveness.SILENT
    except OSError:  # another user's, and not ours to judge
        return Liveness.ALIVE


def _list_segments(location: Location) -> dict[str, dict[int, Path]]:
    writers: dict[str, dict[int, Path]] = {}
    for name in sorted(list_folder(location.journals), key=lambda name: (len(name), name)):
        writer, _, rest = name.partition(".")
        number = rest.removesuffix(format.SEGMENT_SUFFIX)
        if name.endswith(format.SEGMENT_SUFFIX) and number.isdecimal():
            writers.setdefault(writer, {})[int(number)] = location.journals / name
        elif name == writer + format.OWNER_SUFFIX:
            writers.setdefault(writer, {})
    return writers
