"""Sends rows, system rows, alerts and the run's state."""

import time
from functools import partial
from typing import Any

import orjson

from stepwell_integrations.remote.client import literal
from stepwell_integrations.remote.errors import RefusedError
from stepwell_integrations.remote.sending.channel import Channel

HEARTBEAT_INTERVAL = 15.0
_MOST_ROWS = 24_000
_FLOOD_ROWS = 4000
_COLUMNS = ("log_ids", "steps", "timestamps", "payloads")

Fields = dict[str, Any]


class RowChannel(Channel):
    batch_bytes = 8 << 20
    _most_rows = _MOST_ROWS
    _state_sent_at = float("-inf")
    _announced = 0  # the latest revision that the server has heard of
    _config: str | None = None  # for Trackio, which takes a config only along with a row
    _known_row: str | None = None

    def _send_batch(self) -> bool:
        is_due = time.monotonic() - self._state_sent_at > HEARTBEAT_INTERVAL
        tables, state, is_last = self.outbox.parcel(
            self._after, self._most_rows, self.batch_bytes, with_state=is_due
        )
        if tables:  # so that the next look at a backlog of wide rows reads no more than fits
            width = max(sum(map(len, each.payloads)) / len(each.ids) for each in tables.values())
            self._most_rows = min(int(0.95 * self.batch_bytes / width) + 1, _MOST_ROWS)
        if state and tables and (is_due or state["revision"] > self._announced):
            self._announce(state)
        for table, rows in tables.items():
            self._deliver(table, rows.ids, partial(self._send_rows, table, rows))
        if state and is_last:
            if state["revision"] > self._after.get("state", 0):
                self._deliver("state", [state["revision"]], lambda part: self._send_state(state))
            elif not tables:
                self._announce(state)
        # More of a flood has been committed meanwhile.
        return not is_last or any(len(rows.ids) >= _FLOOD_ROWS for rows in tables.values())

    def _announce(self, state: Fields) -> None:
        """The state goes ahead of the rows, but the run does not end before they are there."""
        if self._shares_folder():
            self._state_sent_at = time.monotonic()
            return
        *earlier, last = state["attempts"] or [None]
        going_on = {"status": "running", "finished_at": None, "error": None}
        try:
            self._send_state({**state, "attempts": [*earlier, last | going_on]} if last else state)
        except RefusedError:  # reported when the state is sent for good
            self._check_access()

    def _send_state(self, state: Fields) -> None:
        is_news = state["revision"] > self._announced
        if self.client.is_stepwell:
            self.client.call("stepwell_log", **self._run, state=state)
        elif is_news or self._config:
            self._config = state["config"]
            self._send_config_to_trackio()
        self._announced, self._state_sent_at = state["revision"], time.monotonic()

    def _send_rows(self, table: str, rows: Any, part: slice) -> None:
        columns = {name: getattr(rows, name)[part] for name in _COLUMNS}
        if self.client.is_stepwell:
            self.client.call("stepwell_log", **self._run, **{table: columns})
        else:
            self._send_to_trackio(table, list(zip(*columns.values(), strict=True)))

    def _send_to_trackio(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        entries = [
            {**self._run, "step": step, "timestamp": at}
            | (
                {"alert_id": id, **orjson.loads(payload)}
                if table == "alerts"
                else {"log_id": id, "metrics": orjson.Fragment(payload)}
            )
            for id, step, at, payload in rows
        ]
        if table == "alerts":
            self.client.call("bulk_alert", alerts=entries, hf_token=None)
        elif table == "system_metrics":
            self.client.call("bulk_log_system", logs=entries, hf_token=None)
        else:
            entries[0]["config"] = self._config and orjson.Fragment(self._config)
            self.client.call("bulk_log", logs=entries, hf_token=None)
            self._config, self._known_row = None, rows[0][0]

    def _send_config_to_trackio(self) -> None:
        """With the id of a row that is there already, which Trackio then ignores."""
        if log_id := self._known_row or self._row_on_server():
            self._send_to_trackio("metrics", [(log_id, 0, None, "{}")])

    def _row_on_server(self) -> str | None:
        run_id = literal(self.outbox.run_id)
        sql = f"SELECT log_id FROM metrics WHERE run_id = {run_id} AND log_id NOT NULL LIMIT 1"
        project = self.outbox.project
        if not self.client.call("get_runs_for_project", project=project):
            return None
        rows = self.client.call("query_project", project=project, query=sql)["rows"]
        return str(rows[0]["log_id"]) if rows else None
