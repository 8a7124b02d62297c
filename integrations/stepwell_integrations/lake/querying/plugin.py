"""`stepwell query lake`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import stepwell

if TYPE_CHECKING:
    import click


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    import click

    from stepwell.plugin_api.querying import Rows, prints_rows

    @click.command("lake")
    @click.option("--from", "place", required=True, metavar="PLACE", help="A folder or s3:// URL.")
    @click.option("--sql", required=True, help="One SELECT or WITH statement.")
    @click.option("--project", "-p", multiple=True, help="Only this project. May be repeated.")
    @click.option(
        "--engine", type=click.Choice(["duckdb", "spark"]), default="duckdb", show_default=True
    )
    @click.option("--master", metavar="URL", help="The Spark cluster. [default: this machine]")
    @prints_rows
    def lake(
        place: str, sql: str, project: tuple[str, ...], engine: str, master: str | None
    ) -> tuple[dict[str, Any], Rows]:
        """Run one read-only statement on all projects of a lake.

        Tables: last_values, curves, runs, metrics, system_metrics, alerts, traces, records and
        artifacts.
        """
        from stepwell_integrations.lake.address import shown
        from stepwell_integrations.lake.querying.answers import Question

        question = Question(place, sql, engine, master, [*project] or None)
        return {"lake": shown(place), "query": sql}, question.rows()

    return [click.Group("query", [lake])]
