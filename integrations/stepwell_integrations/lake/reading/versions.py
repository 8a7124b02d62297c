"""Gives a lake's artifact versions to an intake, with their aliases, links and files."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import stepwell
from stepwell_integrations.lake import artifacts, layout
from stepwell_integrations.lake.artifacts import Link
from stepwell_integrations.lake.reading.files import download
from stepwell_integrations.lake.store import Store

_LINK_FIELDS = ("run_id", "run_name", "direction", "created_at")


def bring(
    store: Store,
    project: str,
    intake: stepwell.Intake,
    run_ids: Collection[str] | None,
    scratch: Path | None,
) -> None:
    """Bring the versions that these runs made or used, or all. With `scratch`, their files too."""
    entries = sorted(store.list(layout.own_folder("artifacts", project)))
    source = intake.stable_id("lake", project, repr(entries), repr(run_ids and sorted(run_ids)))
    if not (intake.receipt.runs or intake.new_sources([source])):
        return
    by_name: dict[str, dict[int, list[Link]]] = defaultdict(lambda: defaultdict(list))
    for link in artifacts.links(store, project):
        by_name[link["name"]][link["version"]].append(link)
    notes = len(intake.receipt.notes)
    for name, numbered in by_name.items():
        chosen = (_version(numbered[number], run_ids) for number in sorted(numbered))
        versions = [each for each in chosen if each.links or run_ids is None]
        if scratch:
            versions = [e for e in versions if _has_files(store, project, intake, name, e, scratch)]
        first, last = numbered[min(numbered)][0], numbered[max(numbered)][0]
        about = (last["description"], first["version_created_at"])
        intake.add_artifact(name, first["type"], versions, *about, is_authority=True)
    if len(intake.receipt.notes) == notes:
        intake.add_sources([source])


def _version(links: Sequence[Link], run_ids: Collection[str] | None) -> stepwell.IncomingVersion:
    own = (e for e in links if e["run_id"] and (run_ids is None or e["run_id"] in run_ids))
    any_link = links[0]
    return stepwell.IncomingVersion(
        json.loads(any_link["manifest"]),
        any_link["version_created_at"],
        any_link["version"],
        None if any_link["metadata"] == "{}" else any_link["metadata"],
        any_link["aliases"],
        any_link["producer_run_id"] or None,
        any_link["producer_run_name"] or None,
        [{name: link[name] for name in _LINK_FIELDS} for link in own],
    )


def _has_files(
    store: Store,
    project: str,
    intake: stepwell.Intake,
    name: str,
    version: stepwell.IncomingVersion,
    scratch: Path,
) -> bool:
    digests = (str(entry.get("digest")) for entry in version.manifest if not entry.get("ref"))
    try:
        bring_blobs(store, project, intake, digests, scratch)
    except (stepwell.NotFoundError, stepwell.UsageError) as error:
        intake.note(f"Skipped {name}:v{version.number}. {error}")
        return False
    return True


def bring_blobs(
    store: Store, project: str, intake: stepwell.Intake, digests: Iterable[str], scratch: Path
) -> None:
    """Fetch the blobs that are not here. The intake checks that each has its digest."""
    for digest in digests:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise stepwell.NotFoundError(f"The lake has no file {digest!r:.80}.")
        if not intake.has_blob(digest):
            try:
                download(store, name := layout.blob_name(project, digest), file := scratch / "blob")
            except FileNotFoundError:
                raise stepwell.NotFoundError(f"The lake has no file {name}.") from None
            intake.add_blobs({digest: file})
