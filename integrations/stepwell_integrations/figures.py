"""Makes figures, pictures and frames loggable as they are, without importing their libraries."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import stepwell


@stepwell.hookimpl
def stepwell_encoders() -> dict[type | str, Callable[[Any], Any]]:
    return {
        "matplotlib.Figure": stepwell.Html,
        "matplotlib.Animation": stepwell.Html,
        "matplotlib.Axes": lambda axes: stepwell.Html(axes.get_figure()),  # what seaborn returns
        "plotly.BaseFigure": stepwell.Html,
        "PIL.Image": stepwell.Image,
        "polars.DataFrame": stepwell.Table,
        "pyarrow.Table": stepwell.Table,
        ModuleType: _current_figure,
    }


def _current_figure(module: ModuleType) -> Any:
    """`log({"plot": plt})` is W&B's idiom."""
    return stepwell.Html(module) if module.__name__ == "matplotlib.pyplot" else module.__name__
