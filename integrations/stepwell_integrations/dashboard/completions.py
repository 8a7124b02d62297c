"""Pages of logged tables and of traces. Python chooses their rows, so an export has none."""

from collections.abc import Callable
from typing import Any

import stepwell
from stepwell_integrations.dashboard.question import Question

_MAX_ROWS = 200


def _table(project: stepwell.Project, limit: int, **choice: Any) -> Any:
    return project.logged_page(limit=min(limit, _MAX_ROWS), **choice)._asdict()


def _aligned(project: stepwell.Project, limit: int, **choice: Any) -> Any:
    return project.aligned_page(limit=min(limit, _MAX_ROWS), **choice)._asdict()


def _traces(project: stepwell.Project, limit: int, **choice: Any) -> Any:
    return project.traces(limit=min(limit, _MAX_ROWS), **choice)


def _typed_into(read: Callable[..., Any]) -> Question:
    """Make a question whose filter may be half typed. What is wrong with it is then the answer."""

    def answer(project: stepwell.Project, **choice: Any) -> dict[str, Any]:
        try:
            return {"found": read(project, **choice)}
        except (stepwell.UsageError, stepwell.NotFoundError) as error:
            return {"problem": str(error)}

    return Question(answer, lambda snapshot: [], takes_project=True)


QUESTIONS = {
    "tablePage": _typed_into(_table),
    "alignedPage": _typed_into(_aligned),
    "traces": _typed_into(_traces),
    "traceFields": Question(stepwell.Project.trace_fields, lambda snapshot: [], takes_project=True),
}
