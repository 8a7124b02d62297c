"""`stepwell.Histogram`."""

from typing import Any

from stepwell.features.media.base import RichValue, Save
from stepwell.kernel.records.encoding import UnstorableError

MAX_BINS = 512


class Histogram(RichValue):
    """The distribution of the finite numbers in `sequence`, or a result of `numpy.histogram`."""

    TYPE = "trackio.histogram"

    def __init__(self, sequence: Any = None, np_histogram: Any = None, num_bins: int = 64) -> None:
        self.histogram: list[float] = []
        self.bins: list[float] = []
        with self._keeping_faults():
            if (sequence is None) == (np_histogram is None):
                raise UnstorableError("a histogram needs either a sequence or np_histogram")
            given = _counted(sequence, num_bins) if np_histogram is None else np_histogram
            self.histogram, self.bins = map(_listed, given)
            if self.histogram and len(self.bins) != len(self.histogram) + 1:
                raise UnstorableError("np_histogram must be n counts, then n + 1 edges")

    def _fields(self, save: Save) -> dict[str, Any]:
        return {"bins": self.bins, "values": self.histogram}


def _listed(numbers: Any) -> list[float]:
    return list(numbers.tolist() if hasattr(numbers, "tolist") else numbers)


def _counted(sequence: Any, bins: int) -> Any:
    import numpy as np

    from stepwell.features.media.arrays import as_numbers

    numbers = as_numbers(sequence)
    numbers = numbers.view(np.uint8) if numbers.dtype == bool else numbers
    if not numbers.size:
        return [], []
    # In doubles, because single precision cannot divide a narrow range into bins.
    limits = np.float64(numbers.min()), np.float64(numbers.max())
    if not np.isfinite(limits).all():
        return _counted(numbers[np.isfinite(numbers)], bins)
    if numbers.dtype.kind != "f" or np.__version__.startswith("1."):
        return np.histogram(numbers, min(bins, MAX_BINS), limits)
    # Given edges, numpy sorts. It has done that with vector instructions since version 2.
    return np.histogram(numbers, np.histogram_bin_edges(numbers, min(bins, MAX_BINS), limits))
