"""The quick reader of flat rows gives what the exact one does, or declines."""

import random

import pyarrow as pa

from stepwell.reading.columns.flat_reader import decode_flat
from stepwell.reading.columns.python_reader import decode_exactly
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk

KEYS = ["a", "b/c", "λ", "", r"q\"", r"\u0061x", *(f"k{n}" for n in range(300))]
NUMBERS = ["0", "-0.0", "3", "3.0", "-7", "1e3", "1e-300", "2.5e300", '"NaN"', '"-Infinity"']
OTHERS = ["null", "true", '"text"', "[1]", "[]", str(2**53 + 1), str(2**70)]
TRAPS = ['"a":1,"a":2', '"a":{"b":1}', '"a":{}', '"a":"x,y:1"', '"a:b,":1', '"a": 1', '"a":NaN']
TRAPS += ['"a":[1,2]', '"a":', '"a":-', '"a":1x', '"a""b":1', "a:1", '"a":1}{"b":2', '"a":1e999']


def plain(decoded):
    block = decoded.block(pa.table({}))
    columns = [
        (path, column.kind, column.positions().tolist(), repr(column.values.to_pylist()))
        for path, column in block.columns.items()
    ]
    return columns, {path: rows.tolist() for path, rows in decoded.nulls.items()}


def test_flat_rows_are_read_exactly_or_not_at_all():
    draw, taken = random.Random(0), 0

    def value():
        luck = draw.random()
        return draw.choice(OTHERS if luck < 0.02 else NUMBERS) if luck < 0.3 else repr(luck - 0.6)

    for _ in range(400):
        keys = KEYS[: draw.choice([6, 6, len(KEYS)])]
        rows = [
            ",".join(f'"{key}":{value()}' for key in draw.sample(keys, draw.randint(1, 6)))
            for _ in range(draw.choice([1, 5, 120]))
        ]
        if draw.random() < 0.4:
            rows[draw.randrange(len(rows))] = draw.choice([*TRAPS, ""])
        data = PAYLOAD_SEPARATOR.join(f"{{{row}}}".encode() for row in rows)
        if quick := decode_flat(Chunk(1, len(rows), len(rows), data, {})):
            exact, unreadable = decode_exactly(data, len(rows))
            assert (plain(quick), []) == (plain(exact), unreadable), data
            taken += 1
    assert taken > 150
