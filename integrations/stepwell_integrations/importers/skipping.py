"""Counts what an import leaves out, to say it in one sentence for each cause."""

from collections import Counter

import stepwell


class Skipped:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, what: str, example: str, count: int = 1) -> None:
        self._counts[what] += count
        self._examples.setdefault(what, example)

    def report(self, intake: stepwell.Intake, place: object) -> None:
        for what, count in self._counts.items():
            example = self._examples[what][:200].rstrip(".")
            intake.note(f"Skipped {count:,} {what} in {place}, such as {example}.")
