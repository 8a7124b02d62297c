"""Users' SQL, which may only read."""

import re
import sqlite3
from collections.abc import Iterator
from typing import Any

from stepwell.kernel.errors import QueryError
from stepwell.reading import scalars
from stepwell.reading.source import Reading

TABLE_VIEWS = "tables/"  # and a key make the name of a logged table's view

_PRAGMAS = ("table_info", "table_xinfo", "index_list", "index_info", "index_xinfo")
_FIRST_WORD = r"(?s)(?:\s|--[^\n]*+|/\*.*?\*/)*+(\w*)"
# Text, a comment or a name. One in double quotes may be aggregated, sorted by or compared.
_TOKEN = r"""(?isx) '[^']*+'? | --[^\n]*+ | /\*.*?(?:\*/|\Z) | `[^`]*+`? | \[[^]]*+]?
    | (?P<use> \b(?: by | (?:avg|sum|total|min|max|count|median|stddev|abs|round) \s*+ \(
        (?:\s*+ distinct)? ) \s*+ )?
    "(?P<name> (?:[^"]|"")*+ )" (?= (?P<comparison> \s*+ [<>=!] )? )"""
_REFUSAL = "Queries are read-only. Only one SELECT or WITH statement can be run."
_PRAGMA_REFUSAL = (
    "Queries are read-only, and only these pragmas can be run: "
    f"{', '.join(_PRAGMAS)}, user_version."
)
_HINTS = {
    "no such table": " Runs are in configs, logged numbers in scalars, and logged tables in "
    f'"{TABLE_VIEWS}KEY", with the quotes. For the rest, '
    "SELECT name FROM sqlite_master WHERE type = 'table'.",
    "no such column": " A logged key is not a column: SELECT step, value FROM scalars "
    "WHERE key = 'loss'. PRAGMA table_info(TABLE) lists the columns.",
}
_MAX_VALUE_BYTES = 256 << 20


def run_query(reading: Reading, sql: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """The column names, made distinct, and every row. BLOBs come back as text."""
    first = re.match(_FIRST_WORD, sql)
    if not first or first[1].upper() not in ("SELECT", "WITH", "PRAGMA"):
        raise QueryError(_REFUSAL)
    db = reading.db
    scalars.add_to(reading, with_views="scalars" in sql.lower())
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    db.set_authorizer(_authorize)
    # Calling back into Python lets it notice Ctrl-C, which then aborts the statement.
    db.set_progress_handler(lambda: 0, 100_000)
    try:
        if (strict := re.sub(_TOKEN, _as_column, sql)) != sql and first[1].upper() != "PRAGMA":
            db.execute(f"EXPLAIN {strict}").close()
        cursor = db.execute(sql)
    except (sqlite3.Error, UnicodeEncodeError) as error:
        raise _explained(error, _PRAGMA_REFUSAL if "pragma" in sql.lower() else _REFUSAL) from None
    return distinct([column[0] for column in cursor.description or ()]), _rows(cursor)


def _as_column(token: re.Match[str]) -> str:
    """SQLite takes an unknown "name" for text, whose mean is 0, but refuses an unknown `name`."""
    if not (token["use"] or token["comparison"]):
        return token[0]
    name = token["name"].replace('""', '"').replace("`", "``")
    return f"{token['use'] or ''} `{name}`"


def _authorize(action: int, first: str | None, second: str | None, *context: object) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        pragma = (first or "").lower()
        allowed = pragma in _PRAGMAS or (pragma == "user_version" and second is None)
    elif action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in ("load_extension", "fts3_tokenizer")
    elif action == sqlite3.SQLITE_UPDATE:
        # SQLite asks this while it sets up json_each. A real update of that table fails anyway.
        allowed = first == "sqlite_master"
    else:
        allowed = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _rows(cursor: sqlite3.Cursor) -> Iterator[tuple[Any, ...]]:
    try:
        for row in cursor:
            yield tuple(map(_text_of, row)) if bytes in map(type, row) else row
    except sqlite3.Error as error:
        raise _explained(error) from None


def _text_of(value: Any) -> Any:
    try:
        return value.decode() if type(value) is bytes else value
    except UnicodeDecodeError:
        return value.hex()


def _explained(error: Exception, refusal: str = _REFUSAL) -> BaseException:
    code = getattr(error, "sqlite_errorname", "")
    if code == "SQLITE_INTERRUPT":
        return KeyboardInterrupt()
    if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
        return error
    if code == "SQLITE_AUTH":
        return QueryError(refusal)
    if "one statement" in str(error):
        return QueryError(_REFUSAL)
    hint = _HINTS.get(str(error).partition(":")[0], "")
    return QueryError(f"The SQL failed: {error}.{hint}")


def distinct(names: list[str]) -> list[str]:
    """Number the repeats, as in `a`, `a:1`."""
    unique: list[str] = []
    for name in names:
        candidate, count = name, 0
        while candidate in unique:
            count += 1
            candidate = f"{name}:{count}"
        unique.append(candidate)
    return unique
