"""`stepwell sync`, for servers."""

import json
from collections.abc import Sequence
from functools import partial

import stepwell
from stepwell import Outbox, Project
from stepwell_integrations.protocol import address, tokens
from stepwell_integrations.remote import backlog
from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.errors import BarredError, UnavailableError
from stepwell_integrations.remote.retries import patiently
from stepwell_integrations.remote.sending import unsettled
from stepwell_integrations.remote.sending.ancestors import replace_lost_ancestors
from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
from stepwell_integrations.remote.sending.channel import Channel
from stepwell_integrations.remote.sending.media import MediaChannel
from stepwell_integrations.remote.sending.rows import RowChannel


def sync(project: Project, server_url: str | None, run: str | Sequence[str] | None) -> str | None:
    """With a server, send these runs there whole. Without, send what they have waiting."""
    if server_url is None:
        return _send_waiting(project, run)
    place = address.of_space(server_url)
    with Client(place) as client:
        # Before anything is marked, so that a mistyped address leaves nothing behind.
        patiently(lambda: client.call("check_artifact_blobs", project=project.name, digests=[]))
        if place.token:
            tokens.remember(place.name, place.token)
        _send(Outbox.fill(project, place.name, run or None), client)
    return place.name


def _send_waiting(project: Project, runs: str | Sequence[str] | None) -> str | None:
    def send(name: str, waiting: list[Outbox]) -> None:
        with Client(address.of_space(name)) as client:
            review = partial(unsettled.Unsettled(project.dir, project.name, name).review, client)
            _send(backlog.with_ancestors(waiting) + ([] if runs else patiently(review)), client)

    by_place = backlog.waiting_by_place(project, runs, for_lakes=False)
    for name in () if runs else unsettled.destinations(project.dir, project.name):
        by_place.setdefault(name, [])
    backlog.send_to_each(by_place, send)
    return ", ".join(by_place) or None


def _send(outboxes: Sequence[Outbox], client: Client) -> None:
    refusals: dict[Outbox, str] = {}

    def channel(kind: type[Channel], outbox: Outbox) -> Channel:
        return kind(outbox, client, lambda refusal: refusals.update({outbox: refusal}))

    try:
        for outbox in outboxes:
            stepwell.notify(f"Run {outbox.run_name!r}: sending {backlog.describe(outbox)}.")
            if outbox.backlog().refusal:
                outbox.note_refusal(None)
            patiently(partial(replace_lost_ancestors, outbox, client))
            _empty(channel(MediaChannel, outbox))
            _empty(channel(RowChannel, outbox))
        channels = {outbox: channel(ArtifactChannel, outbox) for outbox in outboxes}
        for _, outbox in backlog.artifacts_in_order(outboxes):
            _step(channels[outbox])
        for each in channels.values():
            _empty(each)
        patiently(partial(_tell_of_deleted, [o for o in outboxes if o not in refusals], client))
    except BarredError as error:
        refusals = dict.fromkeys(outboxes, str(error))
    for outbox, refusal in refusals.items():
        outbox.note_refusal(refusal)
    if refusals:
        raise stepwell.StepwellError(f"{next(iter(refusals.values()))} See `stepwell status`.")


def _tell_of_deleted(sent: Sequence[Outbox], client: Client) -> None:
    """Name the runs that the server does not show. It acknowledges what it drops."""
    if not (sent and client.is_stepwell):
        return
    asked = {"project": sent[0].project, "question": "runs", "arguments": {}}
    shown = {run["id"] for run in json.loads(client.call("stepwell_read", **asked))}
    for outbox in {each.run_id: each for each in sent if each.run_id not in shown}.values():
        stepwell.notify(
            f"Run {outbox.run_name!r} was deleted on {outbox.destination}, and sending it does not "
            "bring it back. It is still stored here."
        )


def _empty(channel: Channel) -> None:
    while _step(channel):
        pass


def _step(channel: Channel) -> bool:
    try:
        return patiently(channel.step)
    except UnavailableError as error:
        message = f"{error} The rest still waits: run `stepwell sync` again later."
        raise UnavailableError(message) from None
