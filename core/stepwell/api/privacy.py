"""What a published export holds of the things that are private by default."""

import json
import re
import sqlite3
from collections.abc import Callable, Collection
from pathlib import Path

from stepwell.features.code.records import CODE
from stepwell.features.console.records import LAST_OUTPUT, LINES, UNFINISHED
from stepwell.kernel.errors import not_found
from stepwell.kernel.state import registry

# What can be included, with its kinds of record.
_KINDS = {"console": (LINES, UNFINISHED), "code": (CODE,), "files": (), "launch": ()}
_HARMLESS_FACTS = ("git", "job_type", "packages", "platform", "python")
TRACKIO_LAUNCH = ("_Code", "_Command", "_Environment", "_Job", "_Username")  # in its configs

_HOME = r"""(?:/home/|/Users/|[A-Z]:\\Users\\)[^\s/\\"']+"""
_ROOT = r"(?<![\w./\\*)\]}>-])(?:\.\.\.[/\\]|[A-Z]:\\|/(?!/))"
# An absolute path up to its last part. In quotes, it may have spaces.
_FOLDERS = re.compile(rf"""(?<=["']){_ROOT}[^"'\n]+[/\\]|{_ROOT}[^\s"',;:]+[/\\]""")
# The adapters note where a checkpoint lay.
_WITHOUT_CHECKPOINT_FOLDER = """CASE json_type(CAST(metadata AS TEXT), '$.checkpoint')
    WHEN 'text' THEN json_set(CAST(metadata AS TEXT), '$.checkpoint',
        stepwell_without_places(json_extract(CAST(metadata AS TEXT), '$.checkpoint')))
    ELSE metadata END"""


def checked_inclusions(given: Collection[str] | None) -> list[str]:
    """Each may name several, with commas between."""
    names = [name.strip() for each in given or () for name in each.split(",")]
    for name in set(names) - _KINDS.keys():
        raise not_found("thing to include", name, _KINDS)
    return names


def published_kinds(included: Collection[str]) -> list[str]:
    public = [kind.name for kind in registry.kinds.values() if kind.public]
    return [*public, *(kind for name in included for kind in _KINDS[name])]


def published_columns(table: str, included: Collection[str]) -> dict[str, str]:
    """Give the SQL that stands for some of a table's columns. It needs `hide_launches`."""
    if table == "artifact_versions":
        return {} if "launch" in included else {"metadata": _WITHOUT_CHECKPOINT_FOLDER}
    text = "text"  # an alert's, which may end in lines of output
    if "console" not in included:
        text = f"substr(text, 1, instr(text || '{LAST_OUTPUT}', '{LAST_OUTPUT}') - 1)"
    if "launch" in included:
        return {"text": text}
    texts = {"text": text, "title": "title", "error": "error"}
    hidden = {name: f"stepwell_without_places({sql})" for name, sql in texts.items()}
    return hidden | {"provenance": "stepwell_harmless_facts(provenance)"}


def hide_launches(db: sqlite3.Connection) -> Callable[[str | None], str | None]:
    """Add the functions for `published_columns`, and return the one for errors and alerts."""
    query = """SELECT DISTINCT json_extract(provenance, '$.host'), json_extract(provenance, '$.cwd')
        FROM stepwell_attempts"""
    launches = db.execute(query).fetchall()
    hosts = _any_of({host for host, _ in launches})
    folders = _any_of({str(Path.home()), *(folder for _, folder in launches)}, _HOME)

    def without_places(text: str | None) -> str | None:
        return text and hosts.sub("<host>", _FOLDERS.sub(".../", folders.sub("...", text)))

    db.create_function("stepwell_without_places", 1, without_places)
    db.create_function("stepwell_harmless_facts", 1, _harmless_facts)
    return without_places


def _any_of(texts: Collection[object], pattern: str = "(?!)") -> re.Pattern[str]:
    """Match any of the texts as a whole word, the longest first, or else the pattern."""
    known = sorted((text for text in texts if isinstance(text, str) and text[1:]), key=len)
    choices = "|".join([*map(re.escape, reversed(known)), pattern])
    return re.compile(rf"(?<![\w-])(?:{choices})(?![\w-])")


def _harmless_facts(provenance: str) -> str:
    facts = json.loads(provenance)
    return json.dumps({name: facts[name] for name in _HARMLESS_FACTS if name in facts})
