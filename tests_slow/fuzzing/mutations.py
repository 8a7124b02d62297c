"""Ways to damage bytes, JSON and protocol buffers."""

import json
import re

ODD_VALUES = [None, True, 0, -1, 2**63, -(2**70), 1e308, 0.5, "", "NaN", "x" * 3000, "../..", "\0"]
ODD_VALUES += ["\ud800", "9999-12-31T23:59:59-23:00", "2020-01-01", [], {}, [[]], [None], {"": {}}]
ODD_VALUES += [{"_type": kind} for kind in ("trackio.trace", "trackio.table", "trackio.image")]
ODD_BYTES = [b"\0", b"\t", b"\n", b"\xff", b'"', b"{", b"[" * 2000, b"\xff" * 9 + b"\x01", b"\x80"]
JSON_VALUE = re.compile(rb'"[^"\\]*"|-?\d[\d.e+-]*|true|false|null')


def of_bytes(draw, data):
    start = draw.randrange(len(data) + 1)
    end = start + draw.choice([0, 1, 1, 2, 8, 200])
    put = draw.choice(
        [b"", draw.randbytes(end - start), data[start:end] * 2, draw.choice(ODD_BYTES)]
    )
    return data[:start] + put + data[end:]


def of_json(draw, value):
    """Replace, drop or repeat one part. Text that holds JSON is opened too."""
    if isinstance(value, str) and value.startswith('{"') and draw.random() < 0.9:
        return json.dumps(of_json(draw, json.loads(value)))
    if not (value and isinstance(value, dict | list)) or draw.random() < 0.1:
        return draw.choice(ODD_VALUES)
    copy = value.copy()
    place = draw.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if (luck := draw.random()) < 0.1:
        del copy[place]
    elif luck < 0.15 and isinstance(copy, list):
        copy.append(copy[place])
    else:
        copy[place] = of_json(draw, copy[place])
    return copy


def of_message(draw, data):
    """Mostly keeps every length, so that the message still parses."""
    luck, values = draw.random(), list(JSON_VALUE.finditer(data))
    if luck < 0.2 or not data:
        return of_bytes(draw, data)
    if luck < 0.6 and values:
        start, end = draw.choice(values).span()
        odd = json.dumps(draw.choice(ODD_VALUES)).encode()
        return data[:start] + odd.ljust(end - start)[: end - start] + data[end:]
    at = draw.randrange(len(data))
    return (
        data[:at]
        + bytes([draw.choice([0, 127, 255, data[at] ^ 1 << draw.randrange(8)])])
        + data[at + 1 :]
    )
