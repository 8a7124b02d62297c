"""`stepwell sync`, for servers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import stepwell
from stepwell import Outbox, Project
from stepwell.plugin_api.remotes import is_lake
from stepwell_integrations.protocol import address, tokens
from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.errors import BarredError, UnavailableError
from stepwell_integrations.remote.retries import patiently
from stepwell_integrations.remote.sending import sender, unsettled
from stepwell_integrations.remote.sending.ancestors import replace_lost_ancestors
from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
from stepwell_integrations.remote.sending.channel import Channel
from stepwell_integrations.remote.sending.media import MediaChannel
from stepwell_integrations.remote.sending.rows import RowChannel

_ALL = 1 << 62


def sync(project: Project, server_url: str | None, run: str | Sequence[str] | None) -> str | None:
    """With a server, send these runs there whole. Without, send what they have waiting."""
    runs = [run] if isinstance(run, str) else run or None
    if server_url is None:
        return _send_waiting(project, runs)
    place = address.of_space(server_url)
    with Client(place) as client:
        # Before anything is marked, so that a mistyped address leaves nothing behind.
        patiently(lambda: client.call("check_artifact_blobs", project=project.name, digests=[]))
        if place.token:
            tokens.remember(place.name, place.token)
        _send(Outbox.fill(project, place.name, runs), client)
    return place.name


def _send_waiting(project: Project, runs: Sequence[str] | None) -> str | None:
    chosen = None if runs is None else {project.run(run).id for run in runs}
    by_place: dict[str, list[Outbox]] = defaultdict(list)
    for outbox in Outbox.waiting(project):
        if not is_lake(outbox.destination) and (chosen is None or outbox.run_id in chosen):
            by_place[outbox.destination] += [*outbox.of_ancestors(), outbox]
    for name in unsettled.destinations(project.dir, project.name) if runs is None else ():
        by_place.setdefault(name, [])
    faults = []
    for name, outboxes in by_place.items():  # one server that is down must not stop the rest
        try:
            with Client(address.of_space(name)) as client:
                doubtful = unsettled.Unsettled(project.dir, project.name, name)
                if runs is None:
                    outboxes += patiently(partial(doubtful.review, client))
                _send(outboxes, client)
        except stepwell.StepwellError as error:
            faults.append(str(error))
    if faults:
        raise stepwell.StepwellError(" ".join(faults))
    return ", ".join(by_place) or None


def _send(outboxes: Sequence[Outbox], client: Client) -> None:
    refusals: dict[Outbox, str] = {}

    def channel(kind: type[Channel], outbox: Outbox) -> Channel:
        return kind(outbox, client, lambda refusal: refusals.update({outbox: refusal}))

    try:
        for outbox in outboxes:
            stepwell.notify(f"Run {outbox.run_name!r}: sending {sender.describe(outbox)}.")
            if outbox.backlog().refusal:
                outbox.note_refusal(None)
            patiently(partial(replace_lost_ancestors, outbox, client))
            _empty(channel(MediaChannel, outbox))
            _empty(channel(RowChannel, outbox))
        _empty_in_order([channel(ArtifactChannel, outbox) for outbox in outboxes])
    except BarredError as error:
        refusals = dict.fromkeys(outboxes, str(error))
    for outbox, refusal in refusals.items():
        outbox.note_refusal(refusal)
    if refusals:
        raise stepwell.StepwellError(f"{next(iter(refusals.values()))} See `stepwell status`.")


def _empty_in_order(channels: Sequence[Channel]) -> None:
    """One run may have used what another made."""
    turns = [(entry, each) for each in channels for entry in each.outbox.artifacts(0, _ALL)]
    for _, channel in sorted(turns, key=lambda turn: turn[0].timestamp):
        _step(channel)
    for channel in channels:
        _empty(channel)


def _empty(channel: Channel) -> None:
    while _step(channel):
        pass


def _step(channel: Channel) -> bool:
    try:
        return patiently(channel.step)
    except UnavailableError as error:
        message = f"{error} The rest still waits: run `stepwell sync` again later."
        raise UnavailableError(message) from None
