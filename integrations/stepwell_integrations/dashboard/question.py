"""One thing that a page can ask Python, and that an export can answer ahead of time."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import stepwell


class Question(NamedTuple):
    answer: Callable[..., Any]
    """Takes a snapshot, and the page's arguments by name. Returns what JSON can hold."""
    foreseen: Callable[[stepwell.ProjectSnapshot], Iterable[Mapping[str, Any]]]
    """Lists the arguments whose answers an export carries. For others, `ask` gives null there."""
    takes_project: bool = False
    """Whether `answer` takes the project instead. A snapshot costs a listing of every run."""
