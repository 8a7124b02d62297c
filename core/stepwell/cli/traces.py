"""`stepwell list traces` and `get trace`."""

from typing import Any

import click

from stepwell.api.project import Project
from stepwell.cli.options import any_project_option, json_option, run_option
from stepwell.cli.output import print_json
from stepwell.cli.several import Listing, listing_options
from stepwell.features.traces.search import NEWEST, ORDERS
from stepwell.kernel.notices import notify
from stepwell.kernel.records.decoding import leaves
from stepwell.reading.filters import columns_named, parse_filter, parse_order
from stepwell.reading.views import RunView
from stepwell.terminal import print_table

_COUNT = click.IntRange(0, 1 << 62)
_FIELDS = ("key", "run_id", "timestamp", "metadata", "summary")


@click.command("traces")
@listing_options
@click.option("--search", metavar="TEXT", help="Only those with this text, in any letter case.")
@click.option("--step", type=int, help="Only those at this step.")
@click.option("--where", metavar="FILTER", help="Only those whose metadata fits: 'reward>0.9'.")
@click.option(
    "--sort",
    metavar="FIELD",
    default=NEWEST,
    help=f"A field of the metadata, with - for highest first, or one of {', '.join(ORDERS)}.",
)
@click.option("--limit", type=_COUNT, metavar="N", default=50, help="At most N. [default: 50]")
@click.option("--offset", type=_COUNT, metavar="N", default=0, help="Skip the first N.")
def list_traces(project: Project, run: RunView | None, limit: int, **choice: Any) -> Listing:
    """LLM traces, newest first."""
    fields = _fields(choice["where"], choice["sort"])
    found = project.traces(run, limit=limit + 1, **choice)
    if len(found) > limit:
        notify(f"There are more than these {limit}. See --limit and --offset.")
        del found[limit:]
    columns = ("id", "run", "step", "status", *fields, "request")
    rows = (
        (t["id"], t["run"], t["step"], t["summary"]["status"], *_values(t, fields), _request(t))
        for t in found
    )
    return Listing({"run": run and run.name, "traces": found}, columns, rows)


def _fields(where: str | None, sort: str) -> list[str]:
    """List the fields that choose the traces, so that they are shown."""
    order = None if sort in ORDERS else parse_order(sort)
    named = columns_named(parse_filter(where).conditions, order)
    return [name for name in named if name not in ("step", "run_name")]


def _values(trace: dict[str, Any], fields: list[str]) -> list[Any]:
    flat = dict(leaves(trace["metadata"])) if type(trace["metadata"]) is dict else {}
    flat |= leaves({name: trace[name] for name in _FIELDS}) if fields else ()
    return list(map(flat.get, fields))


def _request(trace: dict[str, Any]) -> str:
    asked = (
        each.get("content") for each in _dicts(trace["messages"]) if each.get("role") == "user"
    )
    return str(next(asked, ""))[:80]


def _dicts(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if type(item) is dict] if type(items) is list else []


@click.command("trace")
@any_project_option
@run_option(required=False)
@click.option("--trace-id", required=True, help="The id, or a part of it that no other has.")
@json_option
def get_trace(project: Project, run: RunView | None, trace_id: str, as_json: bool) -> None:
    """One trace, with its messages and spans."""
    trace = project.trace(trace_id, run)
    if as_json:
        print_json(trace)
        return
    messages, spans = _dicts(trace.pop("messages")), _dicts(trace.pop("spans"))
    trace.update(trace.pop("summary"))
    print_table(["field", "value"], (row for row in trace.items() if row[1] is not None), False)
    for records in filter(None, (messages, spans)):
        click.echo()
        columns = list({field: None for record in records for field in record})
        print_table(columns, ([record.get(field) for field in columns] for record in records))
