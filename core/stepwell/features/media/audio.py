"""`stepwell.Audio`."""

import io
from typing import Any

from stepwell.features.media.base import MediaFile, checked_format, codec
from stepwell.kernel.records.encoding import UnstorableError

_FULL_SCALE = 1 << 15
_BLOCK_FRAMES = 1 << 16  # libsndfile's Vorbis encoder overflows the stack on long writes


class Audio(MediaFile):
    """A file, or an array of samples with its `sample_rate`. Channels may be on either axis."""

    TYPE = "trackio.audio"

    def __init__(
        self,
        value: Any = None,
        caption: object = None,
        sample_rate: int | None = None,
        format: str | None = None,
        *,
        data_or_path: Any = None,
    ) -> None:
        value = data_or_path if value is None else value  # W&B's name
        if sample_rate is None and type(caption) is int:  # W&B's order
            caption, sample_rate = None, caption
        super().__init__(value, caption, lambda: _encoded(value, sample_rate, format or "wav"))


def _encoded(source: Any, rate: int | None, format: str) -> tuple[bytes, str]:
    import wave

    format = checked_format(format, "wav", "flac", "mp3", "ogg")
    if rate is None or rate < 1:
        raise UnstorableError("audio from an array needs a sample_rate, such as 16000")
    samples, output = _samples(source), io.BytesIO()
    channels = samples.shape[1]
    if format == "wav":
        with wave.open(output, "wb") as file:
            file.setparams((channels, 2, int(rate), len(samples), "NONE", ""))
            file.writeframes(samples.tobytes())
    else:
        library = codec("soundfile", "audio")
        with library.SoundFile(output, "w", int(rate), channels, format=format) as sound:
            for start in range(0, len(samples), _BLOCK_FRAMES):
                sound.write(samples[start : start + _BLOCK_FRAMES])
    return output.getvalue(), format


def _samples(source: Any) -> Any:
    """16-bit frames by channels. The volume is kept, and lowered only where it would clip."""
    import numpy as np

    from stepwell.features.media.arrays import as_numbers

    array = as_numbers(source)
    frames = array.squeeze().reshape(-1, 1) if array.squeeze().ndim < 2 else array.squeeze()
    if frames.ndim != 2 or not frames.size:
        raise UnstorableError(f"an array of shape {array.shape} is not a sound")
    frames = frames.T if frames.shape[0] < frames.shape[1] else frames
    level = frames.astype(np.float32)  # a copy, changed in place from here on
    if frames.dtype.kind in "iu" and frames.itemsize < 8:
        limits = np.iinfo(frames.dtype)
        full = 1 << limits.bits - 1
        level -= limits.min + full
    else:
        if not np.isfinite([level.min(), level.max()]).all():
            np.nan_to_num(level, copy=False, posinf=1, neginf=-1)
        full = max(level.max(), -level.min(), 1)
    level *= _FULL_SCALE / full
    np.rint(level, out=level).clip(-_FULL_SCALE, _FULL_SCALE - 1, out=level)
    return np.ascontiguousarray(level, np.int16)
