"""Arrays of any framework as numbers and as pixels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepwell.kernel.records.encoding import UnstorableError

_CHANNEL_COUNTS = (1, 3, 4)
_ROUNDING = 0.01  # how far half-precision arithmetic may push a shade beyond 0 or 1


def as_numbers(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):  # torch: it may need gradients, be on a GPU or be bfloat16
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    array = np.asarray(value)
    if array.dtype.kind in "biuf":
        return array.astype(np.float32) if array.dtype == np.float16 else array
    try:
        return array.astype(float)
    except (TypeError, ValueError):
        raise UnstorableError(f"a {type(value).__name__} is not an array of numbers") from None


def as_pixels(array: NDArray[Any], normalize: bool = True) -> NDArray[np.uint8]:
    """Floats from 0 to 1 and integers from 0 to 255 keep their shade. Others are stretched.

    Without `normalize`, each number is a shade from 0 to 255, and is clipped to that range.
    """
    if array.dtype == np.uint8:
        return array
    if array.dtype == bool:
        return array.astype(np.uint8) * np.uint8(255)
    finite = array[np.isfinite(array)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    white = 1.0 if array.dtype.kind == "f" else 255.0
    slack = _ROUNDING if array.dtype.kind == "f" else 0
    if not normalize:
        low, high = 0.0, 255.0
    elif low >= -slack and high <= white + slack:
        low, high = 0.0, white
    elif low == high:
        low, high = min(low, 0.0), max(high, white)
    shades = (np.nan_to_num(array, nan=low, neginf=low, posinf=high) - low) * (255 / (high - low))
    return np.asarray(shades.round().clip(0, 255), np.uint8)


def channels_last(array: NDArray[Any], first_if_unclear: bool) -> NDArray[Any]:
    """For an array whose last three axes are a picture's, in either order."""
    first, last = (array.shape[axis] in _CHANNEL_COUNTS for axis in (-3, -1))
    if not (first or last):
        raise UnstorableError(f"the shape {array.shape} has no axis of 1, 3 or 4 channels")
    return np.moveaxis(array, -3, -1) if first and (first_if_unclear or not last) else array


def tiled(batch: NDArray[Any]) -> NDArray[Any]:
    """A batch of pictures or clips, channels last, as one grid."""
    count, *frames, height, width, channels = batch.shape
    across = math.ceil(math.sqrt(count))
    grid = np.zeros([*frames, -(-count // across) * height, across * width, channels], batch.dtype)
    for index, tile in enumerate(batch):
        top, left = index // across * height, index % across * width
        grid[..., top : top + height, left : left + width, :] = tile
    return grid
