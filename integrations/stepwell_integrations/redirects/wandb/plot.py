"""`wandb.plot`: a chart that is drawn from a table is stored as that table."""

from collections import Counter
from typing import Any

import stepwell
from stepwell_integrations.redirects.stand_ins import forgiving, warn_once

__all__ = ["bar", "confusion_matrix", "histogram", "line", "scatter"]


def _table(table: Any, *arguments: Any, **options: Any) -> Any:
    warn_once("A wandb.plot chart is stored as its table.")
    return table


bar = histogram = line = scatter = _table


@forgiving
def confusion_matrix(
    probs: Any = None, y_true: Any = None, preds: Any = None, class_names: Any = None, **look: Any
) -> Any:
    """Count each pair of a true and a predicted class, under the column names that W&B gives."""
    guesses = preds if probs is None else [max(range(len(p)), key=p.__getitem__) for p in probs]
    counts = Counter(zip(map(_label, y_true), map(_label, guesses), strict=True))
    seen = sorted({each for pair in counts for each in pair})
    if class_names is None:
        names = {each: f"Class_{place}" for place, each in enumerate(seen, 1)}
    else:
        names = dict(enumerate(class_names))
    if unnamed := [each for each in seen if each not in names]:
        raise stepwell.UsageError(f"class_names has no name for the class {unnamed[0]!r}.")
    rows = [[names[true], names[guess], counts[true, guess]] for true in names for guess in names]
    return _table(stepwell.Table(["Actual", "Predicted", "nPredictions"], rows))


def _label(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value  # equal tensors hash apart
