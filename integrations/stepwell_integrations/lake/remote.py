"""A lake, as the core uses it: the `stepwell.Remote` protocol. Arrow is loaded on first use."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401 - Arrow's users import it, which fails at exit
import io
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

import stepwell
from stepwell import Outbox
from stepwell.plugin_api.remotes import is_lake
from stepwell_integrations.lake import address
from stepwell_integrations.lake.background import Background

if TYPE_CHECKING:
    from stepwell_integrations.lake.store import Store

_LOOKUP_PATIENCE = 5.0  # twice this is how long a silent store holds up `init(resume=...)`


class RemoteLake:
    def __init__(self, place: str) -> None:
        self.destination = address.destination(address.checked(place))
        self._place = _with_credentials(place) if "://" in place else self.destination
        self._background: Background | None = None

    def start(self, outbox: Outbox) -> None:
        self._background = Background(outbox, self._place)

    def finish(self, deadline: float) -> None:
        if self._background:
            self._background.finish(deadline)

    def drain(self, stall: float) -> None:
        if self._background:
            self._background.drain(stall)

    def find_run(self, project: str, id: str | None, name: str | None) -> Mapping[str, Any] | None:
        from stepwell_integrations.lake.resuming import find_run
        from stepwell_integrations.lake.store import Store

        with (store := Store(self._place, _LOOKUP_PATIENCE, attempts=2)).explained("read"):
            return find_run(store, project, id, name)

    def find_artifact(self, project: str, spec: str) -> dict[str, Any]:
        from stepwell_integrations.lake import artifacts

        with self._store.explained("read"):
            return artifacts.find(self._store, project, spec)

    def open_blob(self, project: str, digest: str) -> BinaryIO:
        from stepwell_integrations.lake.layout import blob_name

        with self._store.explained("read"):
            return io.BufferedReader(self._store.open(blob_name(project, digest)), 8 << 20)

    def project_names(self) -> NoReturn:
        raise stepwell.UsageError(
            "For a lake, use `stepwell show --lake`, `stepwell query lake` or `stepwell import`."
        )

    def open_project(self, name: str) -> NoReturn:
        self.project_names()

    @cached_property
    def _store(self) -> Store:
        from stepwell_integrations.lake.store import Store

        return Store(self._place)


def _with_credentials(place: str) -> str:
    """A stored address has no keys, but the variable may name the same lake with them."""
    variable = os.environ.get("STEPWELL_LAKE", "")
    return variable if "://" in variable and address.destination(variable) == place else place


def sync(
    project: stepwell.Project, lake: str | None, run: str | Sequence[str] | None
) -> str | None:
    """Send what runs have waiting for one lake, or for any."""
    chosen = {project.run(each).id for each in ([run] if isinstance(run, str) else run or ())}
    by_place: dict[str, list[Outbox]] = {}
    for outbox in Outbox.waiting(project):
        if is_lake(place := outbox.destination) and (not chosen or outbox.run_id in chosen):
            by_place.setdefault(place, []).append(outbox)
    if lake is not None:
        wanted = address.destination(address.checked(str(lake)))
        if by_place and wanted not in by_place:
            raise stepwell.UsageError(f"Runs wait for {', '.join(by_place)}, not for {wanted}.")
        by_place = {str(lake): by_place[wanted]} if wanted in by_place else {}
    faults = []
    for place, outboxes in by_place.items():  # one store that is down must not stop the rest
        from stepwell_integrations.lake.sending import send_all

        try:
            send_all(outboxes, _with_credentials(place))
        except stepwell.StepwellError as error:
            faults.append(str(error))
    if faults:
        raise stepwell.StepwellError(" ".join(faults))
    if lake is not None and not chosen:
        from stepwell_integrations.lake.sending import send_sections

        if send_sections(project, _with_credentials(str(lake))):
            return address.shown(str(lake))
    return ", ".join(map(address.shown, by_place)) or None
