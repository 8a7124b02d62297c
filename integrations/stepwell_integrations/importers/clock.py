"""Spells many times at once, as they are stored."""

from typing import Any

import numpy as np

LATEST = 253_402_300_799  # the end of the year 9999


def iso_times(seconds: Any) -> list[str]:
    """From seconds since 1970. One that is out of range becomes the nearest time there is."""
    whole, part = np.divmod(np.clip(np.nan_to_num(np.asarray(seconds, float)), 0, LATEST), 1)
    return iso_from_micros(
        whole.astype(np.int64) * 1_000_000 + np.rint(part * 1e6).astype(np.int64)
    )


def iso_from_micros(micros: Any) -> list[str]:
    return [f"{time}+00:00" for time in np.datetime_as_string(micros.view("M8[us]")).tolist()]
