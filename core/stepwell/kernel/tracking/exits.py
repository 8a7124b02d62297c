"""Finds out why the process is exiting, or why `finish()` is being called.

Python tells exit handlers neither the exception nor the status. It does read the `code` of the
`SystemExit` that ends the program, so that attribute is watched.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from opcode import opname
from types import FrameType
from typing import Any, NoReturn

_LEAVES_HANDLER = ("POP_EXCEPT", "RERAISE", "RAISE_VARARGS")
_exit: SystemExit | None = None


def uncaught_exception() -> BaseException | None:
    interactive = hasattr(sys, "ps1")  # there, an exception ends a statement and not the run
    return None if interactive else getattr(sys, "last_value", None)


def cause_of_exit(earlier: object) -> BaseException | None:
    """For an exit handler. `earlier` was the `uncaught_exception` when the run began."""
    uncaught = uncaught_exception()
    return sys.exception() or _exit or (None if uncaught is earlier else uncaught)


def passing_exception() -> BaseException | None:
    """The exception that will go on after the caller, as it does after a `finally`."""
    error = sys.exception()
    if error is None or error.__traceback__ is None or isinstance(error, GeneratorExit):
        return None
    frame = error.__traceback__.tb_frame  # the one that handles it
    names = map(opname.__getitem__, frame.f_code.co_code[frame.f_lasti :: 2])
    leaving = next((name for name in names if name in _LEAVES_HANDLER), None)
    return None if leaving == "POP_EXCEPT" else error


@cache
def watch_exit() -> None:
    """Start to watch, for good. `SystemExit.code` behaves as before."""
    if hasattr(sys, "ps1") or sys.implementation.name != "cpython":
        return
    stored: Any = vars(SystemExit)["code"]

    def read_code(error: SystemExit) -> object:
        global _exit
        if sys._getframe().f_back is None:  # the interpreter itself asks, with nothing left to run
            _exit = error
        return stored.__get__(error)

    [attributes] = gc.get_referents(vars(SystemExit))
    attributes["code"] = property(read_code, stored.__set__, stored.__delete__, stored.__doc__)
    if sys.version_info < (3, 12):
        _replace_bare_exit()
    getattr(sys, "_clear_type_cache" if sys.version_info < (3, 13) else "_clear_internal_caches")()


def _replace_bare_exit() -> None:
    """Before 3.12, `sys.exit` raises a status with no exception around it, whose `code` to read."""
    original = sys.exit

    def exit(status: object = None, /) -> NoReturn:
        raise SystemExit(status)

    for module in list(sys.modules.values()):
        with suppress(AttributeError):
            if (names := object.__getattribute__(module, "__dict__")).get("exit") is original:
                names["exit"] = exit
    for frame in _callers():  # which may have imported it under another name
        frame.f_globals.update({n: exit for n, v in list(frame.f_globals.items()) if v is original})


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back
