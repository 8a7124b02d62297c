"""Which column, or which key, holds the step, the time and the run."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

STEPS = ("step", "globalstep", "trainerglobalstep", "trainglobalstep", "steps", "iteration", "iter")
EPOCHS = ("epoch", "epochs")
TIMES = ("timestamp", "walltime", "datetime", "date", "time", "createdat", "created")
DATES = ("timestamp", "datetime", "date")  # those that cannot mean a duration
PHASES = ("split", "phase", "stage", "mode")
EVALUATIONS = ("val", "valid", "validation", "eval", "dev", "test")
RUN_NAMES = ("runname", "run")
RUN_IDS = ("runid",)
# What Stepwell's own exports have beside those.
BOOKKEEPING = ("id", "log_id", "space_id")

_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}


def in_ascii(text: str) -> str:
    """Respell full-width characters, the minus sign and the digits of any script."""
    if text.isascii():
        return text
    return re.sub(r"\d", lambda d: str(unicodedata.decimal(d[0])), text.translate(_FULL_WIDTH))


def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", in_ascii(name)).casefold()


def named(columns: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The columns with any of these names, however they are spelled, best first.

    W&B's own, such as `_step`, come before a user's of the same name.
    """
    found = [column for column in columns if folded(column) in wanted]
    return sorted(found, key=lambda column: (wanted.index(folded(column)), column[0] != "_"))


def first_named(columns: Iterable[str], wanted: Sequence[str]) -> str | None:
    return next(iter(named(columns, wanted)), None)


def whole_number(value: object) -> int | None:
    """A step: 3, or 3.0 as pandas writes it in a column with gaps."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and abs(value) < 1 << 63 else None
