"""Draws what a network has learnt. It writes the PNG itself, because Pillow is an extra."""

import struct
import zlib

import numpy as np

from stepwell_integrations.demo.network import RADIUS, Array, Examples, Network

_SIDE = 200
_REACH = 1.1 * RADIUS
_COLOURS = np.array([(59, 130, 246), (240, 140, 26), (16, 163, 127)])


def decision_regions(network: Network, examples: Examples) -> bytes:
    """Each place in the tint of its likeliest class, with the examples as dots."""
    axis = np.linspace(-_REACH, _REACH, _SIDE // 2)
    places = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    tints = 255 - np.nan_to_num(network.chances(places)) @ (255 - _COLOURS) * 0.35
    pixels = tints.reshape(len(axis), len(axis), 3).repeat(2, axis=0).repeat(2, axis=1)
    x, y = ((examples.points / _REACH + 1) * _SIDE / 2).astype(int).T
    for right, up in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
        pixels[y + up, x + right] = _COLOURS[examples.labels]
    return _png(pixels[::-1].astype(np.uint8))


def _png(pixels: Array) -> bytes:
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0),  # 8-bit RGB
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 1),
        b"IEND",
    )
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
