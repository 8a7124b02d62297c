"""For plugins that store rows as columns. Importing this loads Arrow."""

from stepwell.reading.cache.segment import times_of
from stepwell.reading.columns.arrays import from_numpy, from_texts, to_numpy
from stepwell.reading.long_layout import Tag, Values, as_payloads, joined, values_of

__all__ = [
    "Tag",
    "Values",
    "as_payloads",
    "from_numpy",
    "from_texts",
    "joined",
    "times_of",
    "to_numpy",
    "values_of",
]
