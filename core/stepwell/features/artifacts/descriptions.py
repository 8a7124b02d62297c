"""Each version's own description. Trackio's tables have room only for an artifact's newest."""

import sqlite3
from collections.abc import Mapping

from stepwell.features.artifacts.shapes import ArtifactRecord
from stepwell.kernel.records.stream import CHANGE, Change, Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN, Target

SECTION = "artifact_descriptions"


def kept_descriptions(db: sqlite3.Connection) -> Mapping[str, str | None]:
    """Read descriptions by `name:digest`. A version without an entry has its artifact's."""
    return sections.load(db, NO_RUN, SECTION)[0]


def keep_descriptions(target: Target, record: ArtifactRecord) -> None:
    """Note the descriptions that a new version is about to replace."""
    if (new := record.get("description")) is None:
        return
    query = """SELECT name || ':' || manifest_digest, description FROM artifact_versions
        JOIN artifacts a ON a.id = artifact_id WHERE name = ? AND description IS NOT ?"""
    kept, own = kept_descriptions(target.db), f"{record['name']}:{record['digest']}"
    replaced = target.db.execute(query, [record["name"], new])
    values = {key: text for key, text in replaced if key not in kept}
    if values or kept.get(own, new) != new:
        change = Change(section=SECTION, set=values | {own: new}, clock=None, project_wide=True)
        sections.store(target, Records.one(CHANGE, change))


def narrowed_columns(versions: str) -> dict[str, str]:
    """Give SQL for the columns of `stepwell_sections` that tells only of some versions."""
    kept = f"""FROM json_each(content) WHERE key IN (
        SELECT (SELECT name FROM artifacts WHERE id = artifact_id) || ':' || manifest_digest
        FROM artifact_versions WHERE {versions})"""
    is_ours = f"run_id = '{NO_RUN}' AND section = '{SECTION}'"
    values = f"(SELECT json_group_object(key, value) {kept})"
    stamps = f"(SELECT json_array(json_array(0, '', json_group_array(key))) {kept})"
    return {
        "content": f"CASE WHEN {is_ours} THEN {values} ELSE content END",
        "stamps": f"CASE WHEN {is_ours} THEN {stamps} ELSE stamps END",
    }
