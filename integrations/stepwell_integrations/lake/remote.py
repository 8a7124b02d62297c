"""A lake, as the core uses it: the `stepwell.Remote` protocol. Arrow is loaded on first use."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401 - Arrow's users import it, which fails at exit
import io
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

import stepwell
from stepwell import Outbox
from stepwell_integrations.lake import address
from stepwell_integrations.lake.background import LakeBackground
from stepwell_integrations.remote.background import SendsInBackground
from stepwell_integrations.remote.retries import is_found_at_once

if TYPE_CHECKING:
    from stepwell_integrations.lake.store import Store

_LOOKUP_PATIENCE = 5.0  # twice this is how long a silent store holds up `init(resume=...)`


class RemoteLake(SendsInBackground):
    def __init__(self, place: str) -> None:
        self.destination = address.destination(address.checked(place))
        self._place = address.with_credentials(place) if "://" in place else self.destination

    def start(self, outbox: Outbox) -> None:
        self._background = LakeBackground(outbox, self._place)

    def find_run(self, project: str, id: str | None, name: str | None) -> Mapping[str, Any] | None:
        from stepwell_integrations.lake.resuming import find_run
        from stepwell_integrations.lake.store import Store

        with (store := Store(self._place, _LOOKUP_PATIENCE, attempts=2)).explained("read"):
            return find_run(store, project, id, name)

    def has_run(self, project: str, id: str) -> bool:
        from stepwell_integrations.lake.catalog import found_for
        from stepwell_integrations.lake.store import Store

        return is_found_at_once(
            lambda: found_for(Store(self._place, _LOOKUP_PATIENCE, attempts=1), project, id)
        )

    def summary_of(self, project: str, id: str) -> Mapping[str, Any]:
        from stepwell_integrations.lake.reading.summary import summary_of
        from stepwell_integrations.lake.store import Store

        with (store := Store(self._place, _LOOKUP_PATIENCE, attempts=2)).explained("read"):
            return summary_of(store, project, id)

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
