"""Reads cells as people and spreadsheets write them. Each is read by itself: a column may mix."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import stepwell
from stepwell_integrations.importers.histories.roles import in_ascii

_ABSENT = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "-", "\N{EM DASH}"}
_ABSENT |= {
    "#DIV/0!",
    "#NUM!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NULL!",
}  # a formula without a result
_WORDS: dict[str, Any] = {"true": True, "false": False, "nan": math.nan, "-nan": math.nan}
_WORDS |= {
    f"{sign}{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "infinity")
}

_EXPONENT = r"([eE][+-]?\d{1,3})?"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER = {".": ",", ",": "."}
# A number with each decimal mark, perhaps with its thousands set apart.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+)([{mark}]\d*)?{_EXPONENT}",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_ONES = str.maketrans("0123456789", "1" * 10)
_GUARDED = re.compile(r"'\s*[=+\-@]")  # by the apostrophe that keeps it from being a formula

# Cells that are JSON numbers once they have a decimal point, found without Python.
_PLAIN = r"^-?(0|[1-9][0-9]{0,17})([%s][0-9]+)?([eE][+-]?[0-9]{1,2})?$"
_EITHER_WAY = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that some cell proves: 0,5 does, and 1,234 does not."""
    bare = (_bare(cell) for cell in map(in_ascii, cells) if "," in cell or "." in cell)
    shapes = {text[:2] + text[2:].translate(_ONES) for text in bare}  # only a leading 0 tells
    marks = ([mark for mark in _NUMBER if _NUMBER[mark].fullmatch(shape)] for shape in shapes)
    return {found[0] for found in marks if len(found) == 1}


def _bare(cell: str) -> str:
    return cell.strip().removesuffix("%").rstrip()


class CellReader:
    def __init__(self, file: Path, marks: str) -> None:
        """`marks` are the decimal marks that the file may use."""
        self._file = file
        self._marks = marks

    def value(self, cell: str) -> Any:
        """None if the cell holds nothing."""
        text = cell.strip()
        if text in _ABSENT:
            return None
        if text.casefold() in _WORDS:
            return _WORDS[text.casefold()]
        if (number := self._number(in_ascii(text))) is not None:
            return number
        return cell[1:] if _GUARDED.match(cell) else text

    def as_json(self, cells: pa.Array) -> pa.Array:
        """The JSON of each cell, or null."""
        mark = self._marks[0]
        plain = pc.match_substring_regex(cells, _PLAIN % mark)
        if len(self._marks) > 1:
            plain = pc.and_not(plain, pc.match_substring_regex(cells, _EITHER_WAY))
        texts = cells if mark == "." else pc.replace_substring(cells, mark, ".")
        if not plain.false_count:
            return texts
        rest = pc.invert(plain).fill_null(False)
        others = cells.filter(rest).dictionary_encode()
        spelled = [_json(self.value(cell)) for cell in others.dictionary.to_pylist()]
        return pc.replace_with_mask(
            texts, rest, pa.array(spelled, pa.string()).take(others.indices)
        )

    def _number(self, text: str) -> float | None:
        bare = _bare(text)
        if len(bare) > 300:
            return None
        readings = {_read(bare, mark) for mark in self._marks if _NUMBER[mark].fullmatch(bare)}
        if len(readings) > 1:
            raise stepwell.UsageError(
                f"{self._file} has the number {text!r}, whose mark could set apart decimals or "
                "thousands. Give the decimal mark with --decimal ',' or --decimal '.'."
            )
        if not readings:
            return None
        return float(f"{readings.pop() / 100:.15g}") if text.endswith("%") else readings.pop()


def _read(text: str, mark: str) -> float:
    plain = re.sub(f"[{_OTHER[mark]}{_SPACERS}]", "", text).replace(mark, ".")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def _json(value: Any) -> str | None:
    if type(value) is float and not math.isfinite(value):
        value = json.dumps(value)  # stored as the text NaN, Infinity or -Infinity
    return None if value is None else json.dumps(value, ensure_ascii=False)
