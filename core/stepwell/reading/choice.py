"""The part of a project that an export holds: some runs, some keys, or all of it."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from stepwell.kernel.errors import not_found
from stepwell.kernel.state.attempts import DELETED

_RUNS = "(SELECT value FROM json_each(:runs))"
_OF_RUNS = f"run_id IN {_RUNS}"
_LINKS = f"coalesce(run_id, run_name) IN {_RUNS}"  # in Trackio's older files a link has no id
_VERSIONS = f"""SELECT artifact_version_id FROM run_artifact_links WHERE {_LINKS}
    UNION SELECT id FROM artifact_versions WHERE producer_{_OF_RUNS}"""
# Tables without a run: the artifact versions that the chosen runs made or used.
_CONDITIONS = {
    "run_artifact_links": _LINKS,
    "artifact_versions": f"id IN ({_VERSIONS})",
    "artifact_aliases": f"artifact_version_id IN ({_VERSIONS})",
    "artifacts": f"id IN (SELECT artifact_id FROM artifact_versions WHERE id IN ({_VERSIONS}))",
    "project_metadata": "1",
    "stepwell_sections": f"(run_id = '' OR {_OF_RUNS})",
}
_WITHOUT_RUNS = ("artifacts", "artifact_versions", "artifact_aliases", "project_metadata")
_KEYED_TABLES = ("metrics", "system_metrics")


class Choice(NamedTuple):
    """None stands for all. A key also chooses what is under it: `val` takes in `val/loss`."""

    run_ids: Collection[str] | None = None
    keys: Sequence[str] | None = None
    left_out: frozenset[str] = frozenset()  # runs that "all" does not take in

    def condition(self, table: str) -> tuple[str, dict[str, str]]:
        """SQL for the chosen rows of a table, and its arguments."""
        if table == "stepwell_writers":
            attempts, arguments = self.condition("stepwell_attempts")
            query = f"attempt_id IN (SELECT attempt_id FROM stepwell_attempts WHERE {attempts})"
            return query, arguments
        parts = ["1" if self.run_ids is None else _CONDITIONS.get(table, _OF_RUNS)]
        if self.left_out and table not in _WITHOUT_RUNS:
            parts.append("coalesce(run_id, '') NOT IN (SELECT value FROM json_each(:left_out))")
        if table == "stepwell_attempts":
            parts.append(f"status != '{DELETED}'")
        if table == "traces" and self.keys is not None:
            parts.append(
                """EXISTS (SELECT 1 FROM json_each(:keys) AS chosen
                WHERE instr(traces.key || '/', chosen.value || '/') = 1)"""
            )
        arguments = {"runs": json.dumps([*(self.run_ids or ())]), "keys": json.dumps(self.keys)}
        return " AND ".join(parts), arguments | {"left_out": json.dumps([*self.left_out])}

    def narrows(self, table: str) -> bool:
        """Whether the table's rows lose keys."""
        return self.keys is not None and table in _KEYED_TABLES

    def has_run(self, run_id: str) -> bool:
        return (self.run_ids is None or run_id in self.run_ids) and run_id not in self.left_out

    def has_key(self, address: str) -> bool:
        return self.keys is None or any(_is_under(address, key) for key in self.keys)

    def values_of(self, values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        chosen = {}
        for key, value in values.items():
            if self.has_key(prefix + key):
                chosen[key] = value
            elif type(value) is dict and (inner := self.values_of(value, f"{prefix}{key}/")):
                chosen[key] = inner
        return chosen


def check_keys(keys: Sequence[str], known: Sequence[str], project: str) -> None:
    for key in keys:
        if not any(_is_under(address, key) for address in known):
            raise not_found("metric", key, known, f"project {project!r}")


def _is_under(address: str, key: str) -> bool:
    return f"{address}/".startswith(f"{key}/")
