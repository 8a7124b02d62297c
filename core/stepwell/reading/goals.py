"""The rule on goals: declared, or told by a name that is beyond doubt, or else unknown."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from stepwell.kernel.errors import UsageError
from stepwell.reading.definitions import Definitions, Goal
from stepwell.reading.expressions import is_expression

LOSS = r"(?!neg|[fg]loss)[a-z]*loss(es)?|nll"
EVALUATION = r"val|valid|validation|eval|evaluation|test|dev"
# Words that say on what, and how often, something was measured.
SCOPE = rf"{EVALUATION}|train|training|total|mean|avg|average|running|batch|step|epoch"

_TELLING: dict[Goal, str] = {
    "min": rf"{LOSS}|err|errors?|perplexity|ppl|r?mse|mae|mape|wer|cer|fid|lpips|bp[bc]|latency"
    r"|regret",
    "max": r"acc|accuracy|f1|auc|auroc|auprc|precision|recall|rew|rewards?|returns?|bleu|rouge\w*"
    r"|m?iou|m?ap|dice|r2|psnr|ssim|ndcg|mrr|throughput|success",
}
# Only these may follow the telling word: `loss_scale` and `reward_std` measure something else.
_HARMLESS = (
    rf"{SCOPE}|\d+|best|final|last|min|max|median|ema|score|rate|at|k|top|class|macro|micro"
    r"|weighted|m?s|p|dataloader|idx"
)
# Anywhere in a name, these may turn its meaning around.
_DOUBTFUL = (
    r"neg|negative|negated|minus|inv|inverse|not|no|non|zero|std|stddev|stdev|var|variance|delta"
    r"|diff|change|gap|drop|gain|improvement|reduction|ratio|frac|fraction|scale|weight|coeff?"
    r"|lambda|num|n|count|time|until|to|per|grad|gradient|mixed|rejected|adversary|attack|opponent"
)


class Direction(NamedTuple):
    """Whether lower or higher is better, and how we know."""

    goal: Goal | None
    source: Literal["option", "definition", "name"] | None

    def __str__(self) -> str:
        if self.goal is None:
            return "whether lower or higher is better is unknown"
        reason = {"definition": ", as declared", "name": ", going by its name"}
        side = "lower" if self.goal == "min" else "higher"
        return f"{side} is better{reason.get(str(self.source), '')}"


def direction_of(
    metric: str, projects: Iterable[Definitions], asked: Goal | None = None
) -> Direction:
    """Decide a metric's goal: what was asked for, else what was declared, else by its name."""
    if asked not in (None, "min", "max"):
        raise UsageError(f"A goal is 'min' or 'max', not {asked!r}.")
    if asked:
        return Direction(asked, "option")
    declared = {goal for definitions in projects if (goal := definitions.of(metric).goal)}
    if len(declared) > 1:
        raise UsageError(f"These projects declare opposite goals for {metric!r}. Pass --goal.")
    if declared:
        return Direction(declared.pop(), "definition")
    guess = goal_of(metric)
    return Direction(guess, "name" if guess else None)


def unknown_goal(metric: str) -> str:
    """Say how to make an unknown goal known."""
    return (
        f"Is a lower or a higher {metric!r} better? Pass --goal (in Python, goal=) as min or max, "
        "or declare it with define_metric."
    )


@lru_cache(1 << 16)
def goal_of(metric: str) -> Goal | None:
    """Tell from a name alone whether "min" or "max" is better. None if there is any doubt."""
    words = words_of(re.sub(r"(?i)[a-z]{1,20}[_-]model", "", metric))  # as in `reward_model/loss`
    told = {place: goal for place, word in enumerate(words) if (goal := _told_by(word))}
    if not told or is_expression(metric) or re.search(r"(^|[/_ ])1? ?-", metric):
        return None
    last = max(told)
    if any(re.fullmatch(_DOUBTFUL, word) for word in words):
        return None
    if not all(re.fullmatch(_HARMLESS, word) for word in words[last + 1 :]):
        return None
    # `dice_loss` is a loss, but `loss/dice` may be either.
    agreed = len(set(told.values())) == 1 or re.fullmatch(LOSS, words[last])
    return told[last] if agreed else None


def words_of(key: str) -> list[str]:
    """Split a key into words and numbers, in lower case. `f1` and `r2` stay whole."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", key).lower()
    return re.findall(r"(?:f1|r2)(?!\d)|[^\W\d_]+|\d+", spaced)


@lru_cache(4096)
def _told_by(word: str) -> Goal | None:
    return next((goal for goal, words in _TELLING.items() if re.fullmatch(words, word)), None)
