"""Stands in for `Project` and `RunView` in the commands that take `--space`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

from stepwell import Alert, Artifact, NotFoundError, Remote, UsageError
from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.errors import RefusedError
from stepwell_integrations.remote.reading.mirror import Mirror

THINKING_TIME = 240.0  # the first read of a large project fills the server's cache


class RemoteRun:
    id: str

    def __init__(self, project: "RemoteProject", listed: dict[str, Any], is_alone: bool) -> None:
        vars(self).update(listed, tags=tuple(listed["tags"]))
        self._project = project
        self._is_alone = is_alone

    summary = property(lambda self: self._values["summary"])
    diverged = property(lambda self: self._values["diverged"])
    provenance = property(lambda self: self._values["provenance"])
    row_count = property(lambda self: self._extent[0])
    last_step = property(lambda self: self._extent[1])

    @cached_property
    def _values(self) -> Any:
        return self._project.ask("values", run=self.id)

    @cached_property
    def _extent(self) -> Any:
        project = self._project
        extents = project.ask("extents", run=self.id) if self._is_alone else project.extents
        return extents.get(self.id, (0, None))


class RemoteProject:
    def __init__(self, name: str, server: Remote, client: Client, thinking_time: float) -> None:
        self._thinking_time = thinking_time
        self.name = name
        self._server = server
        self._client = client
        self._mirror = Mirror(name, client)

    def ask(self, question: str, **arguments: Any) -> Any:
        if isinstance(run := arguments.get("run"), RemoteRun):
            arguments["run"] = run.id
        if not self._client.is_stepwell:
            return self._mirror.answer(question, arguments)
        asked = {"project": self.name, "question": question, "arguments": arguments}
        try:
            return json.loads(self._client.slow_call("stepwell_read", self._thinking_time, asked))
        except RefusedError as error:
            raise NotFoundError(str(error)) if error.status == 404 else error from None

    @cached_property
    def extents(self) -> Any:
        return self.ask("extents")

    def runs(self, status: Any = None, group: Any = None, tag: Any = None) -> list[RemoteRun]:
        found = self.ask("runs", status=status, group=group, tag=tag)
        return [RemoteRun(self, listed, is_alone=False) for listed in found]

    def run(self, run: Any) -> RemoteRun:
        return RemoteRun(self, self.ask("run", run=run), is_alone=True)

    def keys(self, run: Any = None, system: bool = False) -> Any:
        return self.ask("keys", run=run, system=system)

    def points(self, run: Any, keys: Any = None, steps: Any = None, system: bool = False) -> Any:
        return self.ask("points", run=run, keys=keys, steps=steps, system=system)

    def alerts(self, run: Any = None) -> list[tuple[RemoteRun, Alert]]:
        alerts = self.ask("alerts", run=run)
        runs = {each.id: each for each in self.runs()}
        return [(runs[id], Alert(*fields)) for id, fields in alerts if id in runs]

    def reports(self, run: Any = None) -> Any:
        return self.ask("reports", run=run)

    def traces(self, run: Any = None, **choice: Any) -> Any:
        return self.ask("traces", run=run, **choice)

    def trace(self, id: str, run: Any = None) -> Any:
        return self.ask("trace", id=id, run=run)

    def console_page(self, run: Any, **choice: Any) -> Any:
        if not self._client.is_stepwell:
            raise UsageError("Only a Stepwell server can be asked for a run's output.")
        return self.ask("console_page", run=run, **choice)

    def last_row_times(self, runs: list[RemoteRun]) -> Any:
        return self.ask("last_row_times", runs=[run.id for run in runs])

    def artifacts(self) -> Any:
        return self.ask("artifacts")

    def alias_artifact(self, spec: str, alias: str, by: str) -> Any:
        if not self._client.is_stepwell:
            raise UsageError("Only a Stepwell server can move an alias without a run.")
        return self._client.call("stepwell_alias", project=self.name, spec=spec, alias=alias, by=by)

    def alias_moves(self, name: str) -> Any:
        return self.ask("alias_moves", name=name) if self._client.is_stepwell else []

    def artifact(self, spec: str) -> Artifact:
        return Artifact.on_server(self._server, self.name, self.ask("artifact", spec=spec))

    def artifact_links(self, run: Any = None) -> Any:
        return self.ask("artifact_links", run=run)

    def lineage(self, spec: str) -> Any:
        return self.ask("lineage", spec=spec)

    @contextmanager
    def query_rows(self, sql: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        found = self._client.call("query_project", project=self.name, query=sql)
        columns = found["columns"]
        yield columns, (tuple(map(row.get, columns)) for row in found["rows"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._mirror.close()
        self._client.close()
