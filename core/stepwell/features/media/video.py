"""`stepwell.Video`."""

import io
from typing import Any

from stepwell.features.media.base import MediaFile, checked_format, codec
from stepwell.kernel.records.encoding import UnstorableError

# The training loop waits for the encoder, so speed comes before size.
_CODECS = {
    "mp4": ("libx264", {"preset": "veryfast"}),
    "webm": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "32", "b": "0"}),
}


class Video(MediaFile):
    """A file, or an array of frames: TCHW, THWC, or a batch of either, which is tiled."""

    TYPE = "trackio.video"

    def __init__(
        self,
        value: Any = None,
        caption: object = None,
        fps: float | None = None,
        format: str | None = None,
        *,
        data_or_path: Any = None,
    ) -> None:
        value = data_or_path if value is None else value  # W&B's name
        super().__init__(value, caption, lambda: _encoded(value, fps or 24, format or "mp4"))


def _encoded(source: Any, fps: float, format: str) -> tuple[bytes, str]:
    format = checked_format(format, *_CODECS, "gif")
    frames, output = _frames(source), io.BytesIO()
    if format == "gif":
        first, *rest = map(codec("PIL.Image", "image").fromarray, frames)
        first.save(output, "gif", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
    else:
        _write_stream(frames, fps, format, output)
    return output.getvalue(), format


def _frames(source: Any) -> Any:
    """RGB bytes, channels last."""
    from stepwell.features.media import arrays

    array = arrays.as_numbers(source)
    if array.ndim not in (4, 5) or not array.size:
        raise UnstorableError(
            f"a video is (frames, channels, height, width), and this array is {array.shape}"
        )
    frames = arrays.channels_last(arrays.as_pixels(array), first_if_unclear=True)
    frames = arrays.tiled(frames) if frames.ndim == 5 else frames
    return frames.repeat(3, axis=-1) if frames.shape[-1] == 1 else frames[..., :3]


def _write_stream(frames: Any, fps: float, format: str, output: io.BytesIO) -> None:
    from fractions import Fraction

    import numpy as np

    av = codec("av", "video")
    _, height, width, _ = frames.shape
    # Browsers play only 4:2:0 colour, which needs even sides.
    padding = ((0, height % 2), (0, width % 2), (0, 0))
    name, options = _CODECS[format]
    with av.open(output, "w", format=format) as container:
        rate = Fraction(float(fps)).limit_denominator(1001)
        stream = container.add_stream(name, rate, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = height + height % 2, width + width % 2
        encoder.pix_fmt = "yuv420p"
        for frame in frames:
            pixels = np.ascontiguousarray(np.pad(frame, padding, "edge"))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
