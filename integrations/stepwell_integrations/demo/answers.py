"""Puts questions to a network, so that there are completions and traces to read."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import stepwell
from stepwell_integrations.demo.network import Array, Examples, Network

_ARMS = ("blue", "orange", "green")
_COLUMNS = ["prompt", "answer", "truth", "reward"]


class Answer(NamedTuple):
    prompt: str
    text: str
    truth: str
    reward: float  # the chance that the network gave the true arm
    is_correct: bool


def ask(network: Network, point: Array, label: int) -> Answer:
    [chances] = network.chances(point[None])
    second, first = chances.argsort()[-2:]
    text = f"The {_ARMS[first]} arm ({chances[first]:.0%}), or else {_ARMS[second]}."
    prompt = "Which arm is ({:.2f}, {:.2f}) on?".format(*point)
    return Answer(prompt, text, _ARMS[label], round(float(chances[label]), 3), bool(first == label))


def completions(network: Network, examples: Examples, count: int) -> stepwell.Table:
    """Ask about the same points each time, so that steps and runs can be aligned by prompt."""
    pairs = zip(examples.points[:count], examples.labels[:count], strict=True)
    return stepwell.Table(_COLUMNS, [list(ask(network, *pair)[:4]) for pair in pairs])


def trace(network: Network, model: str, point: Array, label: int) -> stepwell.Trace:
    start = _now()
    answer = ask(network, point, label)
    span = {"name": "classify", "start_time": start, "end_time": _now(), "status": "success"}
    messages = [
        {"role": "user", "content": answer.prompt},
        {"role": "assistant", "content": answer.text},
    ]
    facts: dict[str, Any] = {"truth": answer.truth, "correct": answer.is_correct}
    return stepwell.Trace(messages, {"model": model, **facts, "reward": answer.reward}, [span])


def mistakes(network: Network, examples: Examples) -> stepwell.Table:
    table = stepwell.Table(["x", "y", "arm", "predicted", "confidence"])
    for point, label, chances in zip(*examples, network.chances(examples.points), strict=True):
        if (guess := chances.argmax()) != label:
            table.add_data(*point, _ARMS[label], _ARMS[guess], chances[guess])
    return table


def _now() -> str:
    return datetime.now(UTC).isoformat()
