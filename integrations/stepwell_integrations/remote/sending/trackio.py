"""Sends records in Trackio's protocol, which has calls for rows, alerts, a config and a name."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from stepwell import Outbox
from stepwell.plugin_api.records import Records
from stepwell_integrations.remote.client import Client, literal
from stepwell_integrations.remote.errors import RefusedError


class TrackioRun:
    def __init__(self, outbox: Outbox, client: Client, run: dict[str, str]) -> None:
        """`run` names the run in each call, and follows a change of its name."""
        self._outbox = outbox
        self._client = client
        self._run = run
        self._config: dict[str, Any] | None = None  # which Trackio takes only along with a row
        self._known_row: str | None = None

    def send(self, stream: Sequence[Records]) -> None:
        changes: list[dict[str, Any]] = []
        for records in stream:
            if records.kind == "change":
                changes += map(json.loads, records.payloads)
            elif records.kind in ("metrics", "system_metrics", "alerts"):
                self._send_rows(records)
        # A clock below zero is for what a run begins with.
        if any(c["section"] == "labels" and "name" in c["set"] and c["clock"] > 0 for c in changes):
            self._rename(self._outbox.section("labels").get("name", self._run["run"]))
        if any(change["section"] == "config" for change in changes):
            self._config = self._outbox.section("config")
            # With the id of a row that is there already, which Trackio then ignores.
            if log_id := self._known_row or self._stored("log_id"):
                self._send_rows(Records.one("metrics", {}, log_id))

    def _send_rows(self, rows: Records) -> None:
        entries: list[dict[str, Any]] = [
            {**self._run, "step": step, "timestamp": at}
            | (
                {"alert_id": id, **orjson.loads(payload)}
                if rows.kind == "alerts"
                else {"log_id": id, "metrics": orjson.Fragment(payload)}
            )
            for id, step, at, payload in zip(*rows.columns, strict=True)
        ]
        if rows.kind == "alerts":
            self._client.call("bulk_alert", alerts=entries, hf_token=None)
        elif rows.kind == "system_metrics":
            self._client.call("bulk_log_system", logs=entries, hf_token=None)
        else:
            if self._known_row is None:  # its change may have been cleared before any row came
                self._config = self._outbox.section("config")
            entries[0]["config"] = self._config and orjson.Fragment(json.dumps(self._config))
            self._client.call("bulk_log", logs=entries, hf_token=None)
            self._config, self._known_row = None, rows.ids[0]

    def _rename(self, name: str) -> None:
        if name != (stored := self._stored("run_name") or name):
            with suppress(RefusedError):  # another run there has that name
                asked = {"project": self._outbox.project, "run_id": self._outbox.run_id}
                self._client.call("rename_run", **asked, old_name=stored, new_name=name)
        self._run["run"] = name

    def _stored(self, column: str) -> str | None:
        """A column of one of the run's rows on the server."""
        project, run_id = self._outbox.project, literal(self._outbox.run_id)
        sql = f"SELECT {column} FROM metrics WHERE run_id = {run_id} AND log_id NOT NULL LIMIT 1"
        if not self._client.call("get_runs_for_project", project=project):
            return None
        rows = self._client.call("query_project", project=project, query=sql)["rows"]
        return str(rows[0][column]) if rows else None
