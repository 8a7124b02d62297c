"""`wandb.plot`: a chart that is drawn from a table is stored as that table."""

from typing import Any

from stepwell_integrations.redirects.stand_ins import warn_once

__all__ = ["bar", "histogram", "line", "scatter"]


def _table(table: Any, *arguments: Any, **options: Any) -> Any:
    warn_once("A wandb.plot chart is stored as its table.")
    return table


bar = histogram = line = scatter = _table
