"""A leaderboard as a table for a paper or a pull request."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from stepwell.kernel.notices import printable
from stepwell.kernel.records.model import Status
from stepwell.reading.ranking import Standing

Format = Literal["latex", "markdown"]

_PLAIN_SIZES = 1e-3, 1e6  # a column whose usual value is outside these gets exponents
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after a line's end they would be its options
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


class _Notation(NamedTuple):
    exponent: int  # the power of ten that a column shares, or 0
    decimals: int


def paper_table(standings: Sequence[Standing], metric: str, format: Format) -> str:
    """Write each run's value, or each group's mean and deviation, with the best in bold."""
    keys = list(standings[0].group) if standings else []
    several = not keys and len({each.runs[0].project for each in standings}) > 1
    head = [*keys, metric, "runs"] if keys else [*["project"] * several, "run", metric]
    # Runs with neither the metric nor the settings are other jobs, and no group.
    standings = [s for s in standings if not keys or s.value is not None or s.diverged or _named(s)]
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


def _named(standing: Standing) -> bool:
    return any(value is not None for value in standing.group.values())


def _ends(standing: Standing) -> str:
    """Own up to runs that did not finish, whose value is only as far as they got."""
    found = Counter(run.status for run in standing.runs if run.status != Status.FINISHED)
    ends = (f"{count} {status}" if standing.group else status for status, count in found.items())
    return f" ({', '.join(ends)})" if found and not standing.diverged else ""


def _notation(standings: Sequence[Standing]) -> _Notation:
    """Choose the decimals that show two digits of the usual deviation, or four of a value."""
    ranked = [each for each in standings if each.value is not None and not each.diverged]
    deviations = sorted(each.std for each in ranked if each.std and math.isfinite(each.std))
    sizes = sorted(abs(each.value) for each in ranked if each.value and math.isfinite(each.value))
    if not (sizes := sizes or deviations):
        return _Notation(0, 3)
    usual = sizes[(len(sizes) - 1) // 2]
    exponent = 0 if _PLAIN_SIZES[0] <= usual < _PLAIN_SIZES[1] else _power(usual)
    least = _power(next(size for size in sizes if not _is_apart(size, exponent)))
    last = _power(deviations[(len(deviations) - 1) // 2]) - 1 if deviations else least - 3
    return _Notation(exponent, max(exponent - max(last, least - 6), 0))


def _power(size: float) -> int:
    return math.floor(math.log10(size) + 1e-9)


def _is_apart(size: float, exponent: int) -> bool:
    """Whether a number is too far from its column's exponent to be written with it."""
    return bool(size) and math.isfinite(size) and not -4 <= _power(size) - exponent < 6


def _result(standing: Standing, notation: _Notation, is_best: bool, format: Format) -> str:
    if standing.diverged or standing.value is None:
        return "diverged" if standing.diverged else "n/a"
    values = [each for each in (standing.value, standing.std) if each is not None]
    exponent, decimals = notation
    if _is_apart(size := max(map(abs, values)), exponent):
        exponent, decimals = _power(size), 2
    numbers = [f"{Decimal(each).scaleb(-exponent):.{decimals}f}" for each in values]
    text = (" ± " if format == "markdown" else r" \pm ").join(numbers)
    if exponent and len(numbers) > 1:
        text = f"({text})"
    if format == "markdown":
        text += f" \N{MULTIPLICATION SIGN} 10{str(exponent).translate(_SUPERSCRIPTS)}" * bool(
            exponent
        )
        return f"**{text}**" if is_best else text
    text += rf" \times 10^{{{exponent}}}" * bool(exponent)
    return rf"$\mathbf{{{text}}}$" if is_best else f"${text}$"


def _text(value: Any, format: Format) -> str:
    text = "n/a" if value is None else printable(str(value))
    if format == "latex":
        return text.translate(str.maketrans(_LATEX))
    return re.sub(r"[\\`*_\[\]<>|&~$!@#:]", lambda sign: "\\" + sign[0], text)
