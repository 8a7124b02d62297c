"""`stepwell import` of a lake."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import stepwell
from stepwell_integrations.importers.projects.merging import chosen_project
from stepwell_integrations.lake import catalog
from stepwell_integrations.lake.catalog import LakeRun
from stepwell_integrations.lake.reading import files, versions
from stepwell_integrations.lake.reading.faults import explained
from stepwell_integrations.lake.reading.runs import Fetcher, with_ancestors
from stepwell_integrations.lake.store import Store


def read(
    place: str,
    intake: stepwell.Intake,
    source_project: str | None = None,
    run: str | Sequence[str] | None = None,
) -> None:
    """Bring what is new of the chosen runs, with their ancestors and artifacts."""
    store = Store(place)
    with explained(store), files.scratch_folder(intake) as scratch:
        names = catalog.required_projects(store)
        project = chosen_project(names, source_project, intake.project, store.shown)
        known = {each.run.id: each for each in catalog.runs(store, project)}
        wanted = [run] if isinstance(run, str) else run
        chosen = with_ancestors(known, known if wanted is None else _chosen(known, wanted))
        facts = ((e.run.id, e.run.name, [attempt.id for attempt in e.run.attempts]) for e in chosen)
        refused = intake.refused_runs(facts)
        chosen = [each for each in chosen if each.run.id not in refused]
        fetcher = Fetcher(store, project, intake, files.Media(store, project, intake, scratch))
        fetcher.bring_sections()
        faults = fetcher.bring(chosen)
        intake.flush()
        whole = {each.run.id for each in chosen} - faults.keys()
        versions.bring(store, project, intake, None if wanted is None else whole, scratch)
        if wanted is None:
            files.bring_saved(store, project, intake, scratch)
        intake.flush()
    if faults:
        raise stepwell.StoreError(
            f"{next(iter(faults.values()))} Left out {len(faults):,} run(s), such as "
            f"{known[next(iter(faults))].run.name!r}, and imported the other {len(whole):,}."
        )


def _chosen(known: dict[str, LakeRun], wanted: Sequence[str]) -> list[str]:
    found = []
    for text in wanted:
        matches = [text] if text in known else [i for i, e in known.items() if e.run.name == text]
        matches = matches or [i for i, each in known.items() if fnmatchcase(each.run.name, text)]
        if not matches:
            newest = ", ".join(repr(each.run.name) for each in list(known.values())[-8:])
            raise stepwell.NotFoundError(f"No run {text!r} in the lake. Its newest: {newest}.")
        found += matches
    return found
