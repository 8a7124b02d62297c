"""What runs have yet to send: tells the user of it, and finds it for `stepwell sync`."""

import shlex
from collections.abc import Callable, Mapping, Sequence

import stepwell
from stepwell import Outbox
from stepwell.plugin_api.remotes import ArtifactEntry, is_lake


def waiting_by_place(
    project: stepwell.Project, runs: str | Sequence[str] | None, for_lakes: bool
) -> dict[str, list[Outbox]]:
    """Find the outboxes of these runs, or of all, that wait for lakes or else for servers."""
    chosen = {project.run(each).id for each in ([runs] if isinstance(runs, str) else runs or ())}
    by_place: dict[str, list[Outbox]] = {}
    for outbox in Outbox.waiting(project):
        if is_lake(outbox.destination) == for_lakes and (not chosen or outbox.run_id in chosen):
            by_place.setdefault(outbox.destination, []).append(outbox)
    return by_place


def send_to_each(
    by_place: Mapping[str, list[Outbox]], send: Callable[[str, list[Outbox]], None]
) -> None:
    """Send to every place, and only then raise for those that failed."""
    faults = []
    for place, outboxes in by_place.items():
        try:
            send(place, outboxes)
        except stepwell.StepwellError as error:
            faults.append(str(error))
    if faults:
        raise stepwell.StepwellError(" ".join(faults))


def with_ancestors(outboxes: Sequence[Outbox]) -> list[Outbox]:
    return [each for outbox in outboxes for each in (*outbox.of_ancestors(), outbox)]


def artifacts_in_order(outboxes: Sequence[Outbox]) -> list[tuple[ArtifactEntry, Outbox]]:
    """List what runs did with artifacts, oldest first: one may have used what another made."""
    turns = [(entry, each) for each in outboxes for entry in each.artifacts(0, 1 << 62)]
    return sorted(turns, key=lambda turn: turn[0].timestamp)


def tell_what_waits(outbox: Outbox) -> None:
    if waiting := describe(outbox):
        where = f"--project {shlex.quote(outbox.project)}"
        if outbox.dir != stepwell.data_folder():
            where += f" --dir {shlex.quote(str(outbox.dir))}"
        stepwell.notify(
            f"Run {outbox.run_name!r} has yet to send {waiting} to "
            f"{outbox.destination}. All is stored here; `stepwell sync {where}` sends it."
        )


def describe(outbox: Outbox) -> str:
    """Say what waits, such as "1,200 rows, 1 file". Empty if nothing does."""
    try:
        backlog = outbox.backlog()
    except (stepwell.StoreError, OSError):
        return "what its database holds"
    counts = {"row": backlog.rows, "file": backlog.files, "artifact record": backlog.artifacts}
    parts = [f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n]
    parts += ["its config and status"] * backlog.state
    return ", ".join(parts)
