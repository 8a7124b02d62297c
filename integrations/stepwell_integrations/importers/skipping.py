"""Gathers what an import leaves out or has to choose, to say it once for each cause."""

from collections import Counter

import stepwell


class Skipped:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._choices: dict[str, str] = {}

    def explain(self, choice: str, cause: str | None = None) -> None:
        """Note how the source was read, in a clause to follow "In FILE,". Once for a `cause`."""
        self._choices.setdefault(cause or choice, choice)

    def add(self, what: str, example: str, count: int = 1) -> None:
        self._counts[what] += count
        self._examples.setdefault(what, example)

    def report(self, intake: stepwell.Intake, place: object) -> None:
        for what, count in self._counts.items():
            example = self._examples[what][:200].rstrip(".")
            intake.note(f"Skipped {count:,} {what} in {place}, such as {example}.")
        for choice in self._choices.values():
            intake.note(f"In {place}, {choice}.")
