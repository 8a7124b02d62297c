"""`stepwell sync`, for lakes. Arrow is loaded only if there is something to send."""

from collections.abc import Sequence

import stepwell
from stepwell import Outbox, Project
from stepwell_integrations.lake import address
from stepwell_integrations.remote import backlog


def sync(project: Project, lake: str | None, run: str | Sequence[str] | None) -> str | None:
    """Send what runs have waiting for one lake, or for any."""
    by_place = backlog.waiting_by_place(project, run, for_lakes=True)
    if lake is not None:
        wanted = address.destination(address.checked(lake := str(lake)))
        if by_place and wanted not in by_place:
            raise stepwell.UsageError(f"Runs wait for {', '.join(by_place)}, not for {wanted}.")
        by_place = {lake: by_place[wanted]} if wanted in by_place else {}
    backlog.send_to_each(by_place, _send)
    if lake is not None and not run and _send_sections(project, lake):
        return address.shown(lake)
    return ", ".join(map(address.shown, by_place)) or None


def _send(place: str, waiting: Sequence[Outbox]) -> None:
    from stepwell_integrations.lake.sending import Sender
    from stepwell_integrations.lake.store import Store

    with (store := Store(address.with_credentials(place))).explained("send to"):
        outboxes = backlog.with_ancestors(waiting)
        senders = {each: Sender(each, store) for each in outboxes}
        for outbox in outboxes:
            stepwell.notify(f"Run {outbox.run_name!r}: sending {backlog.describe(outbox)}.")
        for entry, outbox in backlog.artifacts_in_order(outboxes):
            senders[outbox].send_artifact(entry)
        for outbox in outboxes:
            (sender := senders.pop(outbox)).send_files()
            sender.finish()


def _send_sections(project: Project, place: str) -> bool:
    """Send saved views and the like, to a lake that no outbox leads to. Tell if they were news."""
    from stepwell_integrations.lake import catalog, states
    from stepwell_integrations.lake.store import Store

    with project.snapshot() as snapshot:
        local = snapshot.contents(snapshot.runs[0].id).state() if snapshot.runs else None
    if not (local and local.of_project):
        return False
    with (store := Store(address.with_credentials(place))).explained("send to"):
        is_known = project.name in catalog.projects(store)  # a typo must not become a lake
        return is_known and states.seal_sections(store, project.name, local.of_project)
