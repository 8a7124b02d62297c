"""Every answer that an exported page needs, worked out by the reader and packed into one file.

The file is a row of zlib streams, so that the page can fetch each by its range of bytes.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

import stepwell
from stepwell_integrations.dashboard import documents, run_facts
from stepwell_integrations.dashboard.key_catalog import KeyCatalog, RunKeys
from stepwell_integrations.dashboard.questions import QUESTIONS

_BLOCK_VALUES = 1 << 16  # short curves of one key share a block, up to this size
_BLOCK_RUNS = 256
# Each column's zlib strategy. Only counts repeat in patterns, and seeking those triples the time.
_COLUMNS = {
    "value": zlib.Z_RLE,
    "step": zlib.Z_DEFAULT_STRATEGY,
    "time": zlib.Z_RLE,
    "row": zlib.Z_DEFAULT_STRATEGY,
}


class Address(NamedTuple):
    start: int
    length: int
    checksum: int  # the stream's last four bytes, which tell the page of a newer export


class _Pack:
    """Stores equal parts once, such as the steps of keys that are logged together."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stored: dict[bytes, Address] = {}

    def document(self, document: Any) -> Address:
        return self._add(documents.encode(document), 6, zlib.Z_DEFAULT_STRATEGY)

    def doubles(self, columns: list[Any], strategy: int) -> Address:
        """Store all first bytes, then all second ones and so on, which compresses better."""
        joined = np.concatenate(columns, dtype="<f8")
        return self._add(joined.view(np.uint8).reshape(-1, 8).T.tobytes(), 1, strategy)

    def _add(self, content: bytes, level: int, strategy: int) -> Address:
        digest = hashlib.sha256(content).digest()
        if digest not in self._stored:
            packer = zlib.compressobj(level, strategy=strategy)
            packed = packer.compress(content) + packer.flush()
            self._stored[digest] = Address(self._file.tell(), len(packed), zlib.adler32(content))
            self._file.write(packed)
        return self._stored[digest]


class _Blocks:
    """Packs curves as they come. `index` lists each key's blocks: their runs, then each column."""

    def __init__(self, pack: _Pack) -> None:
        self.index: dict[str, list[list[Address]]] = defaultdict(list)
        self._pack = pack
        self._key = ""
        self._waiting: dict[str, Any] = {}
        self._values = 0

    def add(self, run_id: str, key: str, curve: Any) -> None:
        is_full = self._values + curve.total > _BLOCK_VALUES or len(self._waiting) == _BLOCK_RUNS
        if key != self._key or is_full or run_id in self._waiting:
            self.flush()
        self._key, self._waiting[run_id] = key, curve
        self._values += curve.total

    def flush(self) -> None:
        if curves := self._waiting:
            runs = [[i, each.total, each.resumes, each.branches] for i, each in curves.items()]
            block = [self._pack.document(runs)]
            for name, strategy in _COLUMNS.items():
                columns = [each.columns[name] for each in curves.values()]
                block.append(self._pack.doubles(columns, strategy))
            self.index[self._key].append(block)
        self._waiting, self._values = {}, 0


def write_answers(snapshot: stepwell.ProjectSnapshot, file: BinaryIO) -> bytes:
    """Fill the file, and return the small document that says where each answer is."""
    pack = _Pack(file)
    metrics, system = _Blocks(pack), _Blocks(pack)
    anomalies = defaultdict(list)
    for each in snapshot.anomalies(_packed(snapshot.curves(), metrics)):
        run_id, key = each.key[0], each.key[1]
        anomalies[run_id].append([key, each.step, each.kind])
    for run_id, key, curve in snapshot.curves(system=True):
        system.add(run_id, key, curve)
    metrics.flush()
    system.flush()
    summaries, project = snapshot.summaries(), stepwell.Project(snapshot.name, snapshot.dir)
    answers = {
        "curves": metrics.index,
        "system": system.index,
        "anomalies": anomalies,
        "catalog": documents.catalog(snapshot, summaries, KeyCatalog()),
        "results": run_facts.results(snapshot, None, summaries),
        "logged": _logged(snapshot, pack),
        "traces": snapshot.traces(),
        **{f"tables/{name}": list(snapshot.rows(name)) for name in documents.TABLES},
        **{
            f"questions/{name}": [
                [args, pack.document(question.answer(asked, **args))]
                for args in question.foreseen(snapshot)
            ]
            for name, question in QUESTIONS.items()
            for asked in [project if question.takes_project else snapshot]
        },
    }
    addresses = {name: pack.document(answer) for name, answer in answers.items()}
    return documents.encode({"project": snapshot.name, "answers": addresses})


def _packed(curves: Iterator[tuple[str, str, Any]], blocks: _Blocks) -> Iterator[Any]:
    """Pack each curve and pass it on, so that one reading serves the anomalies too."""
    for run_id, key, curve in curves:
        blocks.add(run_id, key, curve)
        yield (run_id, key), curve.columns["step"], curve.columns["value"].astype(float)


def _logged(snapshot: stepwell.ProjectSnapshot, pack: _Pack) -> dict[str, dict[str, Address]]:
    """Pack the values that are not numbers, and index them by run and key."""
    found: dict[str, dict[str, Address]] = defaultdict(dict)
    for run_id, summary in snapshot.summaries().items():
        keys, read = RunKeys.of(summary), partial(snapshot.points, run_id)
        for key, kind in keys.kinds().items() if keys.others else ():
            if kind != "number":
                found[run_id][key] = pack.document(documents.logged(key, summary.keys, read, True))
    return found
