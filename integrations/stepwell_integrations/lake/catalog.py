"""Lists a lake's projects and runs, with their state worked out as a project would.

An index holds the answers for runs that are not running. Each entry names the files that it was
made from, so a stale index costs requests and gives no wrong answer.
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import zstandard

import stepwell
from stepwell.plugin_api.records import Records
from stepwell.plugin_api.remotes import MergedState, StoredAttempt, StoredRun
from stepwell_integrations.lake import layout, old_exports, states
from stepwell_integrations.lake.states import PROJECT, Found, State
from stepwell_integrations.lake.store import Entry, Store, in_parallel

_WORTH_INDEXING = 16
_SETTLED = 5.0  # seconds, since S3 gives a file's time in whole ones
_STATUSES = {str(status): status for status in stepwell.Status}


class LakeRun(NamedTuple):
    project: str
    run: StoredRun  # an attempt that has not ended, and whose sender is silent, has crashed
    writers: dict[str, str]  # the attempt of each
    version: str  # changes when its state does
    summaries: str | None = None
    has_guessed_attempts: bool = False  # since it is from an old export


def projects(store: Store) -> list[str]:
    exported = (each.partition("project=")[2] for each in store.folders("runs"))
    return sorted(set(map(unquote, filter(None, [*exported, *store.folders("_stepwell/state")]))))


def required_projects(store: Store) -> list[str]:
    """As `projects`, for a reader, to whom a place with none is a mistake."""
    if not (names := projects(store)):
        raise stepwell.NotFoundError(
            f"There is no lake at {store.shown}. `stepwell export --format partitioned` makes one."
        )
    return names


def runs(store: Store, project: str) -> list[LakeRun]:
    """List a project's runs, oldest first."""
    return sorted(_survey(store, project).runs, key=lambda each: each.run.created_at)


def lineage(store: Store, project: str, run_id: str) -> list[LakeRun]:
    """List a run after those that it inherits points from, without a look at any other."""
    found: dict[str, LakeRun] = {}
    wanted: str | None = run_id
    while wanted and wanted not in found and (state := found_for(store, project, wanted)):
        [found[wanted]] = _resolved(project, [state])
        run = found[wanted].run
        wanted = None if run.fork_step is None else run.parent_id
    return list(reversed(found.values()))


def state_records(store: Store, project: str, run_id: str) -> list[Records]:
    """Read a run's attempts and changes; or, for an empty id, the project's own changes."""
    with MergedState(project) as merged:
        states.merge_into(merged, found := found_for(store, project, run_id))
        return merged.records(run_id) if found else []


def found_for(store: Store, project: str, run_id: str) -> Found:
    """Read a run's state files, or else make one up from its row in an old export."""
    if (found := states.of_run(store, project, run_id)) or run_id == PROJECT:
        return found
    folders = layout.folders_of("runs", project, run_id)
    entry = next(filter(None, (store.find(f"{folder}/runs.parquet") for folder in folders)), None)
    return _of_old_export(store, entry) if entry else {}


def refresh_index(store: Store, project: str) -> None:
    """Write the index anew, if it lacks enough runs for that to pay."""
    survey = _survey(store, project)
    kept = [each for each in survey.runs if each.version in survey.settled]
    kept = [each for each in kept if each.run.status != "running"]
    if sum(each.version not in survey.indexed for each in kept) >= _WORTH_INDEXING:
        rows = [(each.run._asdict(), *each[2:]) for each in kept]
        content = json.dumps({"format": states.FORMAT, "runs": rows}, separators=(",", ":"))
        store.put(_index_name(project), zstandard.compress(content.encode()))


class _Survey(NamedTuple):
    runs: list[LakeRun]
    indexed: set[str]  # versions
    settled: set[str]  # versions whose files cannot have changed unnoticed


def _survey(store: Store, project: str) -> _Survey:
    long_ago, files = time.time() - _SETTLED, states.listed(store, project)
    files.pop(states.key_of(PROJECT), None)
    if not files or store.find(layout.old_ledger(project)):
        for folder in layout.folders_of("runs", project):
            for entry in store.list(folder):
                if entry.name.endswith("/runs.parquet") and (owner := layout.run_of(entry.name)):
                    files.setdefault(states.key_of(owner[1]), [entry])
    versions = {_version(each): each for each in files.values()}
    index = _index(store, project)
    missing = [each for version, each in versions.items() if version not in index]
    found = in_parallel(partial(_fetched, store), missing)
    known = [_restored(project, *index[version]) for version in versions if version in index]
    settled = {
        version
        for version, entries in versions.items()
        if all(_is_sealed(each) or each.modified < long_ago for each in entries)
    }
    return _Survey([*known, *_resolved(project, found)], set(index), settled)


def _is_sealed(entry: Entry) -> bool:
    return entry.name.endswith(".json") and not states.is_open(entry)


def _version(entries: Sequence[Entry]) -> str:
    return " ".join(
        each.name[-21:-5] if _is_sealed(each) else states.key_of(repr(each)) for each in entries
    )


def _fetched(store: Store, entries: Sequence[Entry]) -> Found:
    if entries[0].name.endswith(".parquet"):
        return _of_old_export(store, entries[0])
    try:
        return states.fetched(store, entries)
    except FileNotFoundError:  # it has been folded into a new one
        folder, _, name = entries[0].name.rpartition("/")
        start = f"{folder}/{name.partition('.')[0]}."
        return layout.despite_merges(
            lambda: states.fetched(
                store, [e for e in store.list(folder) if e.name.startswith(start)]
            )
        )


def _of_old_export(store: Store, entry: Entry) -> Found:
    if not (row := old_exports.row_in(store.get(entry.name))):
        return {}
    project, run_id = layout.run_of(entry.name) or ("", "")
    records = [*old_exports.changes(row), *old_exports.attempts(store, project, run_id, row)]
    return {entry: State(run_id, row["run_name"], row["created_at"], records)}


def _resolved(project: str, by_run: Sequence[Found]) -> list[LakeRun]:
    with MergedState(project) as merged:
        for found in by_run:
            states.merge_into(merged, found)
        stored, writers = merged.runs(), merged.writers()
    resolved = []
    for found in filter(None, by_run):
        entry, first = next(iter(found.items()))
        facts = stored[first.run_id], writers.get(first.run_id, {}), _version(sorted(found))
        is_guess = entry.name.endswith(".parquet") and bool(facts[1])
        resolved.append(LakeRun(project, *facts, states.latest_summaries(found), is_guess))
    return resolved


def _index_name(project: str) -> str:
    return f"{layout.own_folder('catalog', project)}.json.zst"


def _index(store: Store, project: str) -> dict[str, Any]:
    """Read the index's entries by version. A damaged index has none."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, zstandard.ZstdError):
        content = json.loads(zstandard.decompress(store.get(_index_name(project))))
        if content["format"] == states.FORMAT:
            return {row[2]: row for row in content["runs"]}
    return {}


def _restored(project: str, fields: dict[str, Any], *rest: Any) -> LakeRun:
    fields["tags"] = tuple(fields["tags"])
    fields["summary_stamps"] = {key: tuple(at) for key, at in fields["summary_stamps"].items()}
    fields["attempts"] = [
        StoredAttempt._make([id, _STATUSES[status], *more, tuple(resumed_from), replaces])
        for id, status, *more, resumed_from, replaces in fields["attempts"]
    ]
    return LakeRun(project, StoredRun(**fields), *rest)
