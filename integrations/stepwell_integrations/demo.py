"""`stepwell demo`: a small, real training sweep that needs only numpy."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import stepwell

if TYPE_CHECKING:
    import click
    from numpy.random import Generator
    from numpy.typing import NDArray

_CLASSES = 3
_STEPS = 1500
_LEARNING_RATES = (0.03, 0.3, 300.0)  # too slow, about right, and far too fast
_WIDTHS = (8, 64)
_NEXT = """
Try next:
  stepwell get run --project demo --run {best}
  stepwell list alerts --project demo
  stepwell query project --project demo --sql "SELECT run_name, max(step) FROM metrics GROUP BY 1"
  python -c "import pyarrow.parquet as pq; print(pq.read_table('{file}'))\""""


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    import click

    @click.command()
    @click.option("--dir", "folder", metavar="FOLDER", help="The data folder.")
    @click.option("--to", default="stepwell-demo", show_default=True, help="Where to export.")
    def demo(folder: str | None, to: str) -> None:
        """Train a few small networks, track them, and export the results."""
        runs = [_tracked(lr, width, folder) for width, lr in product(_WIDTHS, _LEARNING_RATES)]
        project = stepwell.Project("demo", folder)
        views = sorted(map(project.run, runs), key=lambda run: -run.summary["val/accuracy"])
        click.echo()
        columns = ["run", "status", "lr", "width", "val/loss", "val/accuracy"]
        stepwell.print_table(columns, map(_table_row, views))
        files = project.export(to)
        click.echo(f"\nExported {', '.join(map(str, files))}")
        click.echo(_NEXT.format(best=views[0].name, file=files[0]))

    return [demo]


def _table_row(run: stepwell.RunView) -> list[Any]:
    results = [float(f"{run.summary[key]:.3g}") for key in ("val/loss", "val/accuracy")]
    return [run.name, run.status, run.config["lr"], run.config["width"], *results]


def _tracked(lr: float, width: int, folder: str | None) -> str:
    import numpy as np

    config = {"lr": lr, "width": width, "steps": _STEPS, "data": "spirals"}
    with stepwell.init("demo", f"width{width}-lr{lr:g}", config, dir=folder) as run:
        with np.errstate(all="ignore"):  # one learning rate is meant to diverge
            for step, metrics in enumerate(_train(lr, width, np.random.default_rng(0))):
                run.log(metrics, step)
        return run.id


def _spirals(count: int, random: Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    import numpy as np

    labels, radius = random.integers(_CLASSES, size=count), random.random(count)
    angle = 2 * np.pi * labels / _CLASSES + 5 * radius + random.normal(0, 0.25, count)
    return 2 * np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), labels


def _train(lr: float, width: int, random: Generator) -> Iterator[dict[str, Any]]:
    """Fit a network with one hidden layer by SGD, and yield each step's metrics."""
    import numpy as np

    w1, w2 = random.normal(0, 1, (2, width)), random.normal(0, width**-0.5, (width, _CLASSES))
    b1, b2 = np.zeros(width), np.zeros(_CLASSES)

    def evaluate(points: NDArray[Any], labels: NDArray[Any]) -> tuple[Any, ...]:
        hidden = np.maximum(points @ w1 + b1, 0)
        logits = hidden @ w2 + b2
        logits -= logits.max(axis=1, keepdims=True)
        log_chances = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        loss = -log_chances[np.arange(len(labels)), labels].mean()
        return hidden, np.exp(log_chances), loss, (logits.argmax(axis=1) == labels).mean()

    validation = _spirals(600, random)
    for step in range(_STEPS):
        points, labels = _spirals(64, random)
        hidden, chances, loss, accuracy = evaluate(points, labels)
        output_error = (chances - np.eye(_CLASSES)[labels]) / len(labels)
        hidden_error = output_error @ w2.T * (hidden > 0)
        w2 -= lr * hidden.T @ output_error
        b2 -= lr * output_error.sum(axis=0)
        w1 -= lr * points.T @ hidden_error
        b1 -= lr * hidden_error.sum(axis=0)
        metrics = {"train/loss": loss, "train/accuracy": accuracy}
        if step % 50 == 49:
            *_, metrics["val/loss"], metrics["val/accuracy"] = evaluate(*validation)
        yield metrics
