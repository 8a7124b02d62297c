"""Makes pandas objects loggable, without importing pandas."""

from collections.abc import Callable
from typing import Any

import stepwell


@stepwell.hookimpl
def stepwell_encoders() -> dict[str, Callable[[Any], Any]]:
    return {
        "pandas.Series": _by_label,
        "pandas.DataFrame": stepwell.Table,
        "pandas.NAType": lambda _: None,
        "pandas.NaTType": lambda _: None,
    }


def _by_label(series: Any) -> Any:
    """A dict, so that each label becomes a metric. With repeated labels that would lose values."""
    return series.to_dict() if series.index.is_unique else series.tolist()
