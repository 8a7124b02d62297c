"""`stepwell.Object3D`."""

import os
import re
from pathlib import Path
from typing import Any

from stepwell.features.media.base import MediaFile, Save, checked_format
from stepwell.kernel.records.encoding import UnstorableError

_HEADER_BYTES = 1 << 16
_GREY = 160


class Object3D(MediaFile):
    """A 3D file, or an array of points: rows of x, y and z, then perhaps a class or a colour."""

    TYPE = "trackio.object3d"

    def __init__(self, data_or_path: Any = None, caption: object = None) -> None:
        name = getattr(data_or_path, "name", None) if hasattr(data_or_path, "read") else None
        source = name if isinstance(name, str | os.PathLike) else data_or_path
        super().__init__(source, caption, lambda: (_point_cloud(source), "ply"))

    def _fields(self, save: Save) -> dict[str, Any]:
        format = checked_format(self._extension, "glb", "gltf", "obj", "ply", "splat", "stl")
        return super()._fields(save) | {"format": format, "kind": _kind(format, self._content)}


def _kind(format: str, content: bytes | Path) -> str:
    if format != "ply":
        return "gaussian_splat" if format == "splat" else "mesh"
    if isinstance(content, Path):
        with content.open("rb") as file:
            content = file.read(_HEADER_BYTES)
    header = content[:_HEADER_BYTES].partition(b"end_header")[0]
    if b" rot_0" in header:
        return "gaussian_splat"
    return "mesh" if re.search(rb"element face [1-9]", header) else "point_cloud"


def _point_cloud(source: Any) -> bytes:
    """Write points as a binary PLY file."""
    import numpy as np

    from stepwell.features.media.arrays import as_numbers

    array = as_numbers(source)
    if array.ndim != 2 or array.shape[1] not in (3, 4, 6) or not array.size:
        raise UnstorableError(f"points are rows of 3, 4 or 6 numbers, and these are {array.shape}")
    points = np.zeros(len(array), [("place", "<f4", 3), ("colour", "u1", 3), ("class", "u1")])
    points["place"], points["colour"] = array[:, :3], _GREY
    if array.shape[1] == 6:
        points["colour"] = array[:, 3:].clip(0, 255)
    elif array.shape[1] == 4:
        points["class"] = array[:, 3].clip(0, 255)
        points["colour"] = 40 + points["class"][:, None] * np.array([67, 131, 29]) % 200
    properties = [f"float {axis}" for axis in "xyz"]
    properties += [f"uchar {name}" for name in ("red", "green", "blue", "category")]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    lines += [*(f"property {each}" for each in properties), "end_header", ""]
    return "\n".join(lines).encode() + points.tobytes()
