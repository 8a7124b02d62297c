"""The rule on divergence: a run's main loss ended on NaN or an infinity."""

import math
import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Any

from stepwell.reading.goals import EVALUATION, LOSS, SCOPE, words_of

DIVERGED = "diverged"


class _Role(IntEnum):
    TRAINING = 0  # `loss`, `train/nll`
    EVALUATION = 1  # `val_loss`
    NAMED = 2  # `policy_loss`, `loss/kl`
    OTHER = 3  # `val/loss_class_7`, `aux_loss`, `loss_scale`, and what is no loss at all


def is_non_finite(value: Any) -> bool:
    return type(value) is float and not math.isfinite(value)


def has_diverged(keys: Iterable[str], last_logged: Callable[[str], Any]) -> bool:
    """Tell whether a plain loss ended non-finite or, without one for training, every named one."""
    ended: dict[_Role, list[bool]] = {role: [] for role in _Role}
    for key in keys:
        if (role := _role(key)) is not _Role.OTHER:
            ended[role].append(is_non_finite(last_logged(key)))
    if any(ended[_Role.TRAINING] + ended[_Role.EVALUATION]):
        return True
    return not ended[_Role.TRAINING] and set(ended[_Role.NAMED]) == {True}


def losses_first(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=_role)


def _role(key: str) -> _Role:
    lower = key.lower()
    return _role_of_loss(key) if "loss" in lower or "nll" in lower else _Role.OTHER


@lru_cache(4096)
def _role_of_loss(key: str) -> _Role:
    words = words_of(key)
    others = [word for word in words if not re.fullmatch(LOSS, word)]
    auxiliary = r"\d+|aux|auxiliary|class|scal(e|er|ing)|weight|coeff?|std|var|ratio"
    if len(others) == len(words) or any(re.fullmatch(auxiliary, word) for word in others):
        return _Role.OTHER
    if not all(re.fullmatch(f"{SCOPE}|metrics", word) for word in others):
        return _Role.NAMED
    evaluated = any(re.fullmatch(EVALUATION, word) for word in others)
    return _Role.EVALUATION if evaluated else _Role.TRAINING
