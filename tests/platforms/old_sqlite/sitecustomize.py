"""With this folder on PYTHONPATH, Python uses the SQLite library that OLD_SQLITE names."""

import ctypes
import os
import sys

ctypes.CDLL(os.environ["OLD_SQLITE"], ctypes.RTLD_GLOBAL)
flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)  # Python was built against functions that came later
import sqlite3  # noqa: E402

sys.setdlopenflags(flags)
connect = sqlite3.connect


def connect_with_old_limits(*arguments, **options):
    """This build raises a limit that distributions left at its default."""
    db = connect(*arguments, **options)
    db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    return db


sqlite3.connect = connect_with_old_limits
