"""`stepwell.Image`."""

import io
import struct
import zlib
from typing import Any

from stepwell.features.media.base import MediaFile, checked_format, codec
from stepwell.kernel.notices import Warnings
from stepwell.kernel.records.encoding import UnstorableError

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_COLOUR_TYPES = {"L": 0, "RGB": 2, "LA": 4, "RGBA": 6}  # as PNG numbers them

_warnings = Warnings()


class Image(MediaFile):
    """A file, a Pillow image, a matplotlib figure, or an array: HW, HWC, CHW or a batch."""

    TYPE = "trackio.image"

    def __init__(
        self,
        data_or_path: Any = None,
        caption: object = None,
        *,
        value: Any = None,
        file_type: str | None = None,
        mode: str | None = None,
        normalize: bool = True,
        grouping: object = None,
        classes: object = None,
        boxes: object = None,
        masks: object = None,
    ) -> None:
        """Without `normalize`, an array holds shades from 0 to 255, whatever its type.

        W&B's other options change nothing here.
        """
        for name, overlay in (("boxes", boxes), ("masks", masks)):
            if overlay is not None:
                _warnings.once(name, f"Ignoring Image({name}=): draw them on the picture instead.")
        source = data_or_path if value is None else value  # W&B's name, and Trackio's
        super().__init__(source, caption, lambda: _encoded(source, file_type or "png", normalize))


def _encoded(source: Any, format: str, normalize: bool) -> tuple[bytes, str]:
    format = checked_format(format, "png", "jpg", "jpeg", "webp")
    output = io.BytesIO()
    if hasattr(source, "savefig"):
        source.savefig(output, format=format)
    elif format == "png":
        return _png(_picture(source, normalize)), format
    elif format == "webp":
        _picture(source, normalize).save(output, "webp", quality=90)
    else:
        _picture(source, normalize).convert("RGB").save(output, "jpeg", quality=90)
    return output.getvalue(), format


def _png(picture: Any) -> bytes:
    """Encode each line as its difference from the one above. Pillow tries every filter on each
    line, which takes over twice as long, and is left with palettes and colour profiles."""
    import numpy as np

    if picture.mode not in _COLOUR_TYPES or picture.info.keys() & {"icc_profile", "transparency"}:
        picture.save(output := io.BytesIO(), "png", compress_level=1)
        return output.getvalue()
    pixels = np.asarray(picture).reshape(picture.height, -1)
    lines = np.pad(pixels, [(0, 0), (1, 0)], constant_values=2)  # the number of that filter
    lines[1:, 1:] -= pixels[:-1]
    packer = zlib.compressobj(1, memLevel=9, strategy=zlib.Z_RLE)
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", *picture.size, 8, _COLOUR_TYPES[picture.mode]),
        b"IDAT" + packer.compress(lines.tobytes()) + packer.flush(),
        b"IEND",
    )
    framed = ((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _picture(source: Any, normalize: bool) -> Any:
    from stepwell.features.media import arrays

    pillow = codec("PIL.Image", "image")
    if isinstance(source, pillow.Image) and source.mode not in ("F", "I"):
        return source if source.mode in _PNG_MODES else source.convert("RGB")
    array = arrays.as_numbers(source)
    if not 2 <= array.ndim <= 4 or not array.size:
        raise UnstorableError(f"an array of shape {array.shape} is not an image")
    pixels = arrays.as_pixels(array, normalize)
    if pixels.ndim > 2:
        pixels = arrays.channels_last(pixels, first_if_unclear=hasattr(source, "detach"))
        pixels = arrays.tiled(pixels) if pixels.ndim == 4 else pixels
        pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    return pillow.fromarray(pixels)
