"""Matches the lines of two files. difflib alone takes quadratic time, so it gets them in pieces."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

Lines = Sequence[bytes]
Place = tuple[int, int]  # in the one file, and in the other

_PIECE = 300  # lines
_CONTEXT = 3


def unified_diff(a: Lines, b: Lines) -> Iterator[bytes]:
    """Yield the lines of a patch, from its first `@@`."""
    for group in _Matcher(a, b).get_grouped_opcodes(_CONTEXT):
        first, last = group[0], group[-1]
        yield b"@@ -%b +%b @@" % (_range(first[1], last[2]), _range(first[3], last[4]))
        for tag, a_start, a_stop, b_start, b_stop in group:
            yield from ((b" " if tag == "equal" else b"-") + line for line in a[a_start:a_stop])
            yield from (b"+" + line for line in b[b_start:b_stop] if tag != "equal")


def _range(start: int, stop: int) -> bytes:
    count = stop - start
    return b"%d" % stop if count == 1 else b"%d,%d" % (start + bool(count), count)


class _Matcher(difflib.SequenceMatcher[bytes]):
    def __init__(self, a: Lines, b: Lines) -> None:
        super().__init__(None, [], [])
        self._blocks = [difflib.Match(0, 0, 0)]
        for (i, j), (a_stop, b_stop) in pairwise(_cuts(a, b)):
            piece = difflib.SequenceMatcher(None, a[i:a_stop], b[j:b_stop])
            for x, y, size in piece.get_matching_blocks()[:-1]:
                last = self._blocks[-1]
                if (last.a + last.size, last.b + last.size) == (i + x, j + y):
                    self._blocks[-1] = last._replace(size=last.size + size)
                else:
                    self._blocks.append(difflib.Match(i + x, j + y, size))
        self._blocks.append(difflib.Match(len(a), len(b), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks


def _cuts(a: Lines, b: Lines) -> Iterator[Place]:
    """Cut at lines that are surely the same. Where those are far apart, cut evenly between them."""
    done = 0, 0
    yield done
    for (i, j), (next_i, next_j) in pairwise([done, *_anchors(a, b), (len(a), len(b))]):
        parts = min(next_i - i, next_j - j) // (3 * _PIECE) + 1
        for n in range(parts):
            place = i + (next_i - i) * n // parts, j + (next_j - j) * n // parts
            if place[0] >= done[0] + _PIECE:
                yield (done := place)
    yield len(a), len(b)


def _anchors(a: Lines, b: Lines) -> list[Place]:
    """Find the longest sequence of lines that occur once in each file, and in the same order."""
    in_a, in_b = Counter(a), Counter(b)
    places = {line: j for j, line in enumerate(b) if in_a[line] == in_b[line] == 1}
    ends: list[int] = []  # by length, the lowest place in `b` at which a sequence can end
    lengths: dict[Place, int] = {}
    for i, j in ((i, places[line]) for i, line in enumerate(a) if line in places):
        lengths[i, j] = at = bisect_left(ends, j)
        ends[at : at + 1] = [j]
    found: list[Place] = []
    for place, at in reversed(lengths.items()):
        if at == len(ends) - len(found) - 1:
            found.append(place)
    return found[::-1]
