"""Artifacts in a lake: a numbered file for each thing that was done with one.

Applying an artifact's records in order gives its versions their numbers and aliases, so that
writers need no lock, and a record that arrives late renumbers nothing.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import stepwell
from stepwell.plugin_api.remotes import MergedState
from stepwell_integrations.lake import layout, parquet_files, states
from stepwell_integrations.lake.pieces import dump
from stepwell_integrations.lake.store import Store, in_parallel

Link = Mapping[str, Any]  # a row of the table `artifacts`, with its run
_USE = ".use.json"


class LakeArtifactRecord(NamedTuple):
    run_id: str  # empty if no run did it
    run_name: str
    id: str
    timestamp: str
    record: Mapping[str, Any]


def _folder(project: str, name: str | None) -> str:
    folder = layout.own_folder("artifacts", project)
    return folder if name is None else f"{folder}/{quote(name, safe='')}.log"


def records(
    store: Store, project: str, name: str | None = None, with_uses: bool = True
) -> list[LakeArtifactRecord]:
    """Read the records of a project or of one artifact, in the order in which to apply them."""
    files = sorted(each.name for each in store.list(_folder(project, name)))
    files = [file for file in files if with_uses or not file.endswith(_USE)]
    numbers = (int(file.rpartition("/")[2].partition("-")[0]) for file in files)
    found = list(zip(numbers, in_parallel(partial(_parsed, store), files), strict=True))
    old = [each for number, each in found if not number] + list(_of_old_exports(store, project))
    old = [each for each in old if name in (None, each.record["name"])]
    old.sort(key=lambda each: (each.record.get("number", 1 << 62), not each.run_id))
    return list({each.id: each for each in [*old, *(e for n, e in found if n)]}.values())


def _parsed(store: Store, file: str) -> LakeArtifactRecord:
    try:
        return LakeArtifactRecord(**json.loads(store.get_unchanging(file)))
    except (ValueError, TypeError):
        raise stepwell.StoreError(f"The lake's file {store.shown}/{file} is damaged.") from None


@contextmanager
def _applied(project: str, found: Iterable[LakeArtifactRecord]) -> Iterator[MergedState]:
    with MergedState(project) as merged:
        for each in found:
            merged.add_artifact_record(*each)
        yield merged


def links(store: Store, project: str, name: str | None = None) -> list[dict[str, Any]]:
    """List the versions that runs made or used, with the numbers and aliases that they have now."""
    with _applied(project, records(store, project, name)) as merged:
        return merged.artifact_links()


def find(store: Store, project: str, spec: str) -> dict[str, Any]:
    found = records(store, project, spec.partition(":")[0], with_uses=False)
    with _applied(project, found) as merged:
        return merged.find_artifact(spec)


def append(
    store: Store, project: str, new: Sequence[LakeArtifactRecord], old: bool = False
) -> None:
    """Add records of one artifact after those that it has. One that is there is not added again."""
    folder = _folder(project, new[0].record["name"])
    there = [each.name.rpartition("/")[2].partition("-") for each in store.list(folder)]
    number, endings = max([0, *(int(each[0]) for each in there)]), {each[2] for each in there}
    for each in new:
        is_use = each.record.get("direction") == "input"
        if (ending := states.key_of(each.id) + (_USE if is_use else ".json")) not in endings:
            number += 1
            name = f"{folder}/{0 if old else number:08d}-{ending}"
            store.put(name, dump(each._asdict()).encode())


def put_blob(store: Store, project: str, digest: str, file: Path) -> None:
    stored = store.find(name := layout.blob_name(project, digest))
    if not stored or stored.size != file.stat().st_size:
        store.put(name, file)


def catch_up(
    store: Store, project: str, local: Sequence[Link], moved: Mapping[tuple[str, str], str]
) -> None:
    """Add the versions, uses and aliases that a data folder has and the lake lacks.

    `moved` tells when each alias last moved there, so that an older copy moves none back.
    """
    there = records(store, project)
    done = set(map(_deed, there))
    deeds = {_deed(each): each for link in local for each in _as_records(link)}
    new = [each for deed, each in deeds.items() if deed not in done]
    with _applied(project, [*there, *new]) as merged:
        now = {
            (e["name"], a): e["manifest_digest"]
            for e in merged.artifact_links()
            for a in e["aliases"]
        }
    latest = {(e.record["name"], a): e.timestamp for e in there for a in _aliases_in(e.record)}
    for link in local:
        for alias in set(link["aliases"]) - {"latest"}:
            key, digest = (link["name"], alias), link["manifest_digest"]
            at = moved.get(key, link["version_created_at"])
            if now.get(key) != digest and at >= latest.get(key, ""):
                record = {"change": "alias", "name": key[0], "digest": digest, "alias": alias}
                new.append(LakeArtifactRecord("", "", dump([*key, digest, at]), at, record))
                now[key] = digest
    for name in dict.fromkeys(each.record["name"] for each in new):
        append(store, project, [each for each in new if each.record["name"] == name])


def _deed(each: LakeArtifactRecord) -> tuple[Any, ...]:
    return each.run_id, *map(each.record.get, ("direction", "name", "digest"))


def _aliases_in(record: Mapping[str, Any]) -> Iterable[str]:
    return filter(None, [record.get("alias"), *record.get("aliases", ())])


def _as_records(link: Link) -> Iterator[LakeArtifactRecord]:
    """Give the making of a link's version, and then the link itself."""
    about = {"name": link["name"], "digest": link["manifest_digest"]}
    made = about | {
        **{"direction": "output", "type": link["type"], "description": link["description"]},
        **{name: json.loads(link[name], parse_constant=str) for name in ("manifest", "metadata")},
        "aliases": [alias for alias in link["aliases"] if alias != "latest"],
        **{"overwrite": False, "number": link["version"]},
    }
    producer = link["producer_run_id"] or link["producer_run_name"] or ""
    own = made if link["direction"] == "output" else about | {"direction": "input"}
    for run_id, run_name, time, record in (
        (producer, link["producer_run_name"] or "", link["version_created_at"], made),
        (link["run_id"] or "", link["run_name"] or "", link["created_at"], own),
    ):
        id = ":".join([run_id, str(record["direction"]), *about.values()])
        yield LakeArtifactRecord(run_id, run_name, id, time, record)


def put_table(
    store: Store, project: str, run_id: str, local: Sequence[Link], whole: str | None = None
) -> str | None:
    """Bring a run's file in `artifacts` up to date, and return its name if it was written.

    Rows that it has stay, but for those of the artifact `whole`, all of which are given.
    """
    names = [
        f"{each}/artifacts.parquet" for each in layout.folders_of("artifacts", project, run_id)
    ]
    before: list[Link] = []
    for name in names:
        with suppress(FileNotFoundError):
            file = parquet_files.opened(store.get(name))
            before = file.read(use_threads=False).to_pylist()
            if parquet_files.notes_of(file) is None:  # this file is all that the lake has of them
                for each in _of_old_rows(run_id, before, _old_time(store, project) or ""):
                    append(store, project, [each], old=True)
            if name != names[0]:
                store.delete(name)
    rows = [
        {name: each[name] for name in layout.SCHEMAS["artifacts"].names}
        for each in [*(row for row in before if row["name"] != whole), *local]
    ]
    rows = list({(e["direction"], e["name"], e["manifest_digest"]): e for e in rows}.values())
    if rows == before and (len(names) == 1 or store.find(names[0])):
        return None
    if not rows:
        store.delete(names[0])
        return None
    store.put(names[0], parquet_files.from_rows("artifacts", rows))
    return names[0]


def _old_time(store: Store, project: str) -> str | None:
    """An old export does not say when its versions were made. This is when it was last added to."""
    ledger = store.find(layout.old_ledger(project))
    return ledger and datetime.fromtimestamp(ledger.modified, UTC).isoformat(
        timespec="microseconds"
    )


def _of_old_exports(store: Store, project: str) -> Iterator[LakeArtifactRecord]:
    if time := _old_time(store, project):
        for entry in (
            e for each in layout.folders_of("artifacts", project) for e in store.list(each)
        ):
            if entry.name.endswith("/artifacts.parquet") and (owner := layout.run_of(entry.name)):
                file = parquet_files.opened(store.get(entry.name))
                if parquet_files.notes_of(file) is None:
                    yield from _of_old_rows(
                        owner[1], file.read(use_threads=False).to_pylist(), time
                    )


def _of_old_rows(run_id: str, rows: Sequence[Link], time: str) -> Iterator[LakeArtifactRecord]:
    for row in rows:
        producer = run_id if row["direction"] == "output" else ""
        known = {"run_id": run_id, "run_name": run_id, "description": None}
        known |= {"producer_run_id": producer, "producer_run_name": producer}
        made, own = _as_records({**row, **known, "created_at": time, "version_created_at": time})
        yield from [own] if producer else [made, own]
