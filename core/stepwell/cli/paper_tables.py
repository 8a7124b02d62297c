"""A leaderboard as a table for a paper or a pull request."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from stepwell.kernel.notices import printable
from stepwell.kernel.records.model import Status
from stepwell.reading.ranking import Standing

Format = Literal["latex", "markdown"]

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after a line's end they would be its options
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def paper_table(standings: Sequence[Standing], metric: str, format: Format) -> str:
    """Write each run's value, or each group's mean and deviation, with the best in bold."""
    keys = list(standings[0].group) if standings else []
    several = not keys and len({each.runs[0].project for each in standings}) > 1
    head = [*keys, metric, "runs"] if keys else [*["project"] * several, "run", metric]
    notation = _notation(standings)
    rows = [[_text(name, format) for name in head]]
    for each in standings:
        run = each.runs[0]
        names = each.group.values() if keys else [*[run.project] * several, run.name + _ends(each)]
        is_best = each.rank is not None and each.value == standings[0].value
        result = _result(each, notation, is_best, format)
        count = [f"{each.counted}{_ends(each)}"] * bool(keys)
        rows.append([*(_text(name, format) for name in names), result, *count])
    sides = ("l" * (len(keys) or 1 + several)).ljust(len(head), "r")
    if format == "markdown":
        rows.insert(1, [":--" if side == "l" else "--:" for side in sides])
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)
    first, *rest = (" & ".join(row) + r" \\" for row in rows)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", first, r"\midrule", *rest]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _ends(standing: Standing) -> str:
    """Own up to runs that did not finish, whose value is only as far as they got."""
    found = Counter(run.status for run in standing.runs if run.status != Status.FINISHED)
    ends = (f"{count} {status}" if standing.group else status for status, count in found.items())
    return f" ({', '.join(ends)})" if found and not standing.diverged else ""


def _notation(standings: Sequence[Standing]) -> str:
    """Choose the decimals that show two digits of the usual deviation, or four of a value."""
    ranked = [each for each in standings if each.value is not None and not each.diverged]
    deviations = sorted(each.std for each in ranked if each.std and math.isfinite(each.std))
    sizes = [abs(each.value) for each in ranked if each.value and math.isfinite(each.value)]
    unit = deviations[(len(deviations) - 1) // 2] / 10 if deviations else 0.0
    unit = max(unit or min(sizes, default=1) / 1000, min(sizes, default=0) / 1e6)
    return f".{max(-math.floor(math.log10(unit or 1) + 1e-9), 0)}f"


def _result(standing: Standing, notation: str, is_best: bool, format: Format) -> str:
    if standing.diverged or standing.value is None:
        return "diverged" if standing.diverged else "n/a"
    numbers = [f"{each:{notation}}" for each in (standing.value, standing.std) if each is not None]
    if format == "markdown":
        return "{0}{1}{0}".format("**" * is_best, " ± ".join(numbers))
    text = r" \pm ".join(numbers)
    return rf"$\mathbf{{{text}}}$" if is_best else f"${text}$"


def _text(value: Any, format: Format) -> str:
    text = "n/a" if value is None else printable(str(value))
    if format == "latex":
        return text.translate(str.maketrans(_LATEX))
    return re.sub(r"[\\`*_\[\]<>|&~$!@#:]", lambda sign: "\\" + sign[0], text)
