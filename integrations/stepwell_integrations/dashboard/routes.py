"""The page at `/`, and all that it asks under `/data/`. Only `/data/edit` changes a project."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

import stepwell
from stepwell.plugin_api import editing
from stepwell_integrations.dashboard import documents, downloads, run_facts
from stepwell_integrations.dashboard.edits import EDITS, touched_runs
from stepwell_integrations.dashboard.feed import Feed
from stepwell_integrations.dashboard.frames import frame
from stepwell_integrations.dashboard.histograms import histograms
from stepwell_integrations.dashboard.overview import Overview
from stepwell_integrations.dashboard.page import page
from stepwell_integrations.dashboard.questions import QUESTIONS
from stepwell_integrations.server import access
from stepwell_integrations.server.calls.bodies import parsed, received
from stepwell_integrations.server.limited_sql import limited_query

_MAX_REQUEST_BYTES = 16 << 20
_MAX_SQL_ROWS = 10_000
_MAX_SQL_BYTES = 10 << 20
_MAX_TRACES = 1000
# What a reader raises when it is given arguments of the wrong shape.
_MALFORMED = (TypeError, ValueError, AttributeError, LookupError, OverflowError, RecursionError)


def routes() -> list[BaseRoute]:
    feeds: dict[str, Feed] = defaultdict(Feed)
    readers: dict[str, Callable[..., Any]] = {
        "opening": lambda project: _gzipped(feeds[project.name].opening(project)),
        "catalog": lambda project, cursor="": feeds[project.name].since(project, cursor),
        "ask": _ask,
        "curves": _curves,
        "aligned": lambda project, **question: _frame(project.aligned(**question)),
        "anomalies": _anomalies,
        "histograms": histograms,
        "results": lambda project, runs, keys: feeds[project.name].results(project, runs, keys),
        "briefResults": lambda project, runs, keys: run_facts.brief_results(
            feeds[project.name].results(project, runs, keys, many=True), runs, keys
        ),
        "logged": _logged,
        "table": _table,
        "manifest": lambda project, spec: project.artifact(spec).manifest,
        "traces": _traces,
        "aliasMoves": lambda project, artifact: project.alias_moves(artifact),
        "bin": documents.bin_of,
        "sql": partial(limited_query, max_rows=_MAX_SQL_ROWS, max_bytes=_MAX_SQL_BYTES),
        "media": lambda project, name, download="": downloads.media(project, name, bool(download)),
        "blob": downloads.blob,
        "plotly": downloads.plotly_script,
    }
    return [
        Route("/", lambda request: HTMLResponse(page("live"))),
        Route("/data/projects", _projects),
        Route("/data/overview", Overview().reply),
        Route("/data/access", _access),
        Route("/data/edit", partial(_edit, feeds), methods=["POST"], name="edit"),
        *(
            Route(f"/data/{name}", partial(_call, reader), methods=["GET", "POST"], name=name)
            for name, reader in readers.items()
        ),
    ]


def _projects(request: Request) -> Response:
    """The one last written comes first."""
    folder = request.app.state.settings.folder

    def written(name: str) -> float:
        paths = (folder / f"{name}.db", folder / "journals" / name)
        return max((path.stat().st_mtime for path in paths if path.exists()), default=0.0)

    return _reply(sorted(stepwell.project_names(folder), key=written, reverse=True))


def _access(request: Request) -> Response:
    """Say whether this viewer may edit. Only an owner's name is known."""
    user = None if request.app.state.settings.tokens else editing.user_name()
    return _reply({"mayEdit": access.may_write(request), "user": user})


async def _call(reader: Callable[..., Any], request: Request) -> Response:
    """The arguments are those of the address, and those of a JSON body."""
    body = await received(request, _MAX_REQUEST_BYTES)

    def answer() -> Response:
        try:
            arguments = {**request.query_params, **parsed(body)}
            name = arguments.pop("project", "")
            result = reader(stepwell.Project(name, request.app.state.settings.folder), **arguments)
        except stepwell.StepwellError:
            raise
        except _MALFORMED as error:
            cause = stepwell.describe_error(error)
            raise stepwell.UsageError(f"The request cannot be answered: {cause}") from error
        return result if isinstance(result, Response) else _reply(result)

    return await run_in_threadpool(answer)


async def _edit(feeds: dict[str, Feed], request: Request) -> Response:
    access.require_writer(request)

    def edit(project: stepwell.Project, name: str, args: dict[str, Any]) -> Any:
        if name not in EDITS:
            raise stepwell.NotFoundError(f"The dashboard makes no edit {name!r}.")
        try:
            with feeds[project.name].editing(project, touched_runs(name, args)):
                return {"answer": EDITS[name](project, **args)}
        except editing.ConflictError as conflict:
            return _reply({"error": str(conflict), "current": conflict.current}, 409)

    return await _call(edit, request)


def _reply(document: Any, status: int = 200) -> Response:
    if document is None:
        return Response(status_code=204, headers={"Cache-Control": "no-store"})
    return Response(documents.encode(document), status, media_type="application/json")


def _gzipped(document: bytes) -> Response:
    return Response(document, media_type="application/json", headers={"Content-Encoding": "gzip"})


def _ask(project: stepwell.Project, name: str, args: dict[str, Any]) -> Any:
    if name not in QUESTIONS:
        raise stepwell.NotFoundError(f"The dashboard answers no question {name!r}.")
    question = QUESTIONS[name]
    with nullcontext(project) if question.takes_project else project.snapshot() as asked:
        return {"answer": question.answer(asked, **args)}


def _curves(
    project: stepwell.Project, wanted: list[Any], x: Any, points: int | None, system: bool
) -> Response:
    return _frame(project.stretches(wanted, x, points, system))


def _frame(stretches: Iterable[tuple[int, Any]]) -> Response:
    return Response(frame(stretches), media_type="application/octet-stream")


def _anomalies(project: stepwell.Project, run: str, keys: list[str]) -> Any:
    known = set(project.keys(run))
    found = project.anomalies(run, [key for key in keys if key in known])
    return [[each.key, each.step, each.kind] for each in found]


def _logged(project: stepwell.Project, run: str, key: str, step: int | None) -> Any:
    read = partial(project.points, run, steps=None if step is None else (step, step))
    return documents.logged(key, project.keys(run), read, whole=step is not None)


def _table(project: stepwell.Project, name: str, run: str | None = None) -> Any:
    if name not in documents.TABLES:
        raise stepwell.NotFoundError(f"The dashboard reads no table {name!r}.")
    with project.snapshot(run) as snapshot:
        return [{**row, "manifest": None} for row in snapshot.rows(name)]


def _traces(
    project: stepwell.Project, run: str | None, search: str, offset: int, limit: int
) -> Any:
    return project.traces(run, search=search, offset=offset, limit=min(limit, _MAX_TRACES))
