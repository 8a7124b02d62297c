"""A run, as either of MLflow's stores gives it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

SYSTEM = "system/"

Point = tuple[int, int, str, float]  # its time in milliseconds, step, key and value


class StoredRun(NamedTuple):
    id: str
    name: str | None
    experiment: str
    is_deleted: bool
    status: str
    start: int
    end: int | None
    tags: dict[str, str]
    params: dict[str, str]
    points: Callable[[bool], Iterable[Point]]  # in order: the system metrics, or else the rest
