"""The questions that a page can ask Python by name, with `ask(name, args)`."""

import stepwell
from stepwell_integrations.dashboard import evidence, run_facts, table_columns, verdicts
from stepwell_integrations.dashboard.question import Question


def _descriptions(snapshot: stepwell.ProjectSnapshot) -> dict[int, str | None]:
    """Give each artifact version's own description, by its id."""
    held = {row["id"] for row in snapshot.rows("artifact_versions")}
    artifacts = stepwell.Project(snapshot.name, snapshot.dir).artifacts() if held else []
    versions = (version for artifact in artifacts for version in artifact["versions"])
    return {v["version_id"]: v["description"] for v in versions if v["version_id"] in held}


QUESTIONS: dict[str, Question] = {
    "descriptions": Question(_descriptions, lambda snapshot: [{}]),
    **table_columns.QUESTIONS,
    **verdicts.QUESTIONS,
    "causes": Question(run_facts.causes, run_facts.resumed),
    "output": Question(evidence.output, evidence.outputs, takes_project=True),
    "runsWith": Question(evidence.runs_with, lambda snapshot: [{"kind": "console"}]),
    "code": Question(evidence.code, evidence.pairs, takes_project=True),
    "codeVersions": Question(evidence.code_versions, lambda snapshot: [{}]),
    "silences": Question(evidence.silences, lambda snapshot: []),
}
