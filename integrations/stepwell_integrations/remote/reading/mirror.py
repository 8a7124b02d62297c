"""Answers questions about a project on a Trackio server, from a temporary copy of what they need.

The copy is made with SQL, since Trackio's other calls sample long runs and turn NaN into null.
"""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.protocol.address import trackio_name
from stepwell_integrations.protocol.questions import QUESTIONS
from stepwell_integrations.remote.client import Client, literal

_PAGE = 10_000  # the most that Trackio returns
_ARTIFACT_TABLES = ("artifacts", "artifact_versions", "artifact_aliases", "run_artifact_links")
_TABLES = ("configs", "metrics", "system_metrics", "alerts", "traces", *_ARTIFACT_TABLES)
_FIRST_OF_EACH_RUN = "id IN (SELECT min(id) FROM metrics GROUP BY run_id)"  # some have no config


class Mirror:
    def __init__(self, project: str, client: Client) -> None:
        self._name = project
        self._client = client
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._columns: dict[str, list[str]] = {}
        self._copied: set[tuple[str, str]] = set()

    def answer(self, question: str, arguments: dict[str, Any]) -> Any:
        project, run = self._project, arguments.get("run")
        of_run = "1" if run is None else f"run_id = {literal(project.run(run).id)}"
        if question == "extents":
            sql = f"""SELECT run_id, count(*) AS n, max(step) AS last FROM metrics
                WHERE {of_run} GROUP BY run_id"""
            return {row["run_id"]: (row["n"], row["last"]) for row in self._query(sql)}
        if question == "last_row_times":
            sql = "SELECT run_id, max(timestamp) AS last FROM metrics GROUP BY run_id"
            return {row["run_id"]: row["last"] for row in self._query(sql)}
        for table, condition in _needs(question, of_run, bool(arguments.get("system"))):
            self._copy(table, condition)
        return QUESTIONS[question](project, **arguments)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    @cached_property
    def _project(self) -> stepwell.Project:
        names = self._client.call("get_all_projects")
        if trackio_name(self._name) not in names:
            place, known = self._client.address.name, ", ".join(names[:8]) or "none"
            raise stepwell.NotFoundError(f"No project {self._name!r} on {place}. It has: {known}.")
        self._folder = tempfile.TemporaryDirectory(prefix="stepwell-")
        with stepwell.Intake(self._name, self._folder.name):  # which checks the name
            self._create_tables()
        self._copy("configs", "1")
        self._copy("run_artifact_links", "1")  # a run may have nothing else
        self._copy("metrics", _FIRST_OF_EACH_RUN)
        return stepwell.Project(self._name, self._folder.name)

    def _create_tables(self) -> None:
        """From the names of the server's columns: no SQL of its own is run here."""
        with closing(self._connect()) as db:
            for table in _TABLES:
                about = self._query(f"PRAGMA table_info({table})")
                kinds = {
                    each["name"]: each["type"] for each in about if each["name"].isidentifier()
                }
                columns = ", ".join(f'"{name}"' for name in kinds)
                if kinds.get("id") == "INTEGER":
                    columns = columns.replace('"id"', '"id" INTEGER PRIMARY KEY')
                if kinds:
                    db.execute(f"CREATE TABLE {table} ({columns})")
                    self._columns[table] = list(kinds)
            db.execute("CREATE INDEX by_run ON metrics (run_id, step)")

    def _copy(self, table: str, condition: str) -> None:
        if table not in self._columns or {(table, condition), (table, "1")} & self._copied:
            return
        names = self._columns[table]
        insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(names))})"
        with closing(self._connect()) as db, db:
            for page in self._pages(table, condition):
                db.executemany(insert, (list(map(row.get, names)) for row in page))
        self._copied.add((table, condition))

    def _pages(self, table: str, condition: str) -> Iterator[list[dict[str, Any]]]:
        after = 0
        while True:
            page = self._query(
                f"""SELECT rowid AS place, * FROM {table} NOT INDEXED
                WHERE {condition} AND rowid > {after} ORDER BY rowid LIMIT {_PAGE}"""
            )
            yield page
            if len(page) < _PAGE:
                return
            after = int(page[-1]["place"])

    def _query(self, sql: str) -> list[dict[str, Any]]:
        return list(self._client.call("query_project", project=self._name, query=sql)["rows"])

    def _connect(self) -> sqlite3.Connection:
        assert self._folder
        db = sqlite3.connect(Path(self._folder.name, f"{self._name}.db"))
        db.execute("PRAGMA synchronous = OFF")
        return db


def _needs(question: str, of_run: str, system: bool) -> list[tuple[str, str]]:
    """Tables, each with the condition that its rows must meet."""
    if question in ("keys", "points", "values"):
        return [("system_metrics" if system else "metrics", of_run)]
    if question == "reports":
        return [("metrics", f"{of_run} AND instr(CAST(metrics AS TEXT), 'trackio.markdown')")]
    if question in ("alerts", "traces", "trace"):
        return [("alerts" if question == "alerts" else "traces", of_run)]
    return [] if question in ("run", "runs") else [(table, "1") for table in _ARTIFACT_TABLES]
