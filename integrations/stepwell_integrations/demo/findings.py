"""What the demo concludes from its runs: a report, and saved views with notes."""

from typing import Any

import stepwell
from stepwell.plugin_api.deciding import doubt_on_leader
from stepwell.plugin_api.editing import Revision, revise_section

_REPORT = """\
# {name} is the best of {count} runs

It classifies **{accuracy:.1%}** of {tested} unseen points correctly. The model is `model:best`.

| Run | Learning rate | Width | Validation accuracy |
|---|--:|--:|--:|
{rows}

## Diverged

{diverged}
"""


def report(ranked: list[stepwell.RunView], accuracy: float, tested: int) -> stepwell.Markdown:
    rows = (
        f"| {r.name} | {r.config['lr']} | {r.config['width']} | {r.summary['val/accuracy']:.1%} |"
        for r in ranked[:5]
    )
    diverged = (
        f"- {run.name} at step {run.last_step}, in `{run.config['precision']}`."
        for run in ranked
        if run.diverged
    )
    facts = {"name": ranked[0].name, "count": len(ranked), "tested": tested, "accuracy": accuracy}
    return stepwell.Markdown(
        _REPORT.format(**facts, rows="\n".join(rows), diverged="\n".join(diverged) or "None did.")
    )


def save_views(project: stepwell.Project) -> None:
    """Store three views, as the dashboard's menu would. The first is the default."""
    groups = project.top("val/accuracy", project.runs(tag="sweep"), group_by="group")
    leader = groups[0]
    note = (
        f"**{leader.group['group']}** leads the sweep, with a mean validation accuracy of "
        f"{leader.value:.1%} over {leader.counted} runs. {doubt_on_leader(groups) or ''} "
        "This is a saved view: the menu beside the project's name has the others."
    )
    views = {
        "view:Seeds": _view("charts", note, group="group", smooth="0.8"),
        "view:Leaderboard": _view(
            "runs", "Each group's mean, with its 95% interval.", group="group"
        ),
        "view:Everything": _view("runs", "Every run, with a fork and one that fails on purpose."),
        "default": "Seeds",
    }
    seen = project.section("views")
    revise_section(project, "views", {k: Revision(seen.get(k), v) for k, v in views.items()})


def _view(page: str, note: str, **settings: str) -> dict[str, Any]:
    return {"page": page, "settings": {k: [v] for k, v in settings.items()}, "note": note}
