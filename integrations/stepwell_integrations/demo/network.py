"""Three spirals, and a network with one hidden layer that learns to tell them apart."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CLASSES = 3
RADIUS = 2.0


class Examples(NamedTuple):
    points: Array
    labels: Array


def spirals(count: int, seed: int) -> Examples:
    random = np.random.default_rng(seed)
    labels, out = random.integers(CLASSES, size=count), random.random(count)
    angle = 2 * np.pi * labels / CLASSES + 5 * out + random.normal(0, 0.25, count)
    return Examples(RADIUS * np.stack([out * np.cos(angle), out * np.sin(angle)], axis=1), labels)


@dataclass
class Network:
    w1: Array
    b1: Array
    w2: Array
    b2: Array

    @classmethod
    def untrained(cls, width: int, precision: str, seed: int) -> Self:
        normal = np.random.default_rng(seed).normal
        w1, w2 = normal(0, 1, (2, width)), normal(0, width**-0.5, (width, CLASSES))
        return cls(*(a.astype(precision) for a in (w1, np.zeros(width), w2, np.zeros(CLASSES))))

    def chances(self, points: Array) -> Array:
        return self._forward(points)[1]

    def score(self, examples: Examples) -> dict[str, float]:
        return _score(self.chances(examples.points), examples.labels)

    def learn(self, batch: Examples, lr: float) -> dict[str, float]:
        """One step of SGD."""
        hidden, chances = self._forward(batch.points)
        output_error = (chances - np.eye(CLASSES)[batch.labels]) / len(batch.labels)
        hidden_error = output_error @ self.w2.T * (hidden > 0)
        gradients = {
            "w1": batch.points.T @ hidden_error,
            "b1": hidden_error.sum(axis=0),
            "w2": hidden.T @ output_error,
            "b2": output_error.sum(axis=0),
        }
        for name, gradient in gradients.items():
            vars(self)[name] -= lr * gradient
        norm = sum(np.vdot(gradient, gradient) for gradient in gradients.values()) ** 0.5
        return {**_score(chances, batch.labels), "grad_norm": float(norm)}

    def _forward(self, points: Array) -> tuple[Array, Array]:
        hidden = np.maximum(points.astype(self.w1.dtype) @ self.w1 + self.b1, 0)
        odds = np.exp(hidden @ self.w2 + self.b2)  # not shifted, so float16 overflows here
        return hidden, odds / odds.sum(axis=1, keepdims=True)


def _score(chances: Array, labels: Array) -> dict[str, float]:
    loss = -np.log(chances[np.arange(len(labels)), labels]).mean()
    return {"loss": float(loss), "accuracy": float((chances.argmax(axis=1) == labels).mean())}
