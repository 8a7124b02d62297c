"""`stepwell importance`."""

import click

from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.cli.output import print_json
from stepwell.kernel.notices import notify
from stepwell.reading.definitions import Goal
from stepwell.reading.goals import unknown_goal
from stepwell.reading.ranking import Which, measure_of, standing_of
from stepwell.reading.views import RunView
from stepwell.terminal import print_table, rounded


@click.command()
@options.projects_option()
@click.option("--metric", "-m", required=True, help="The key, or expression, to explain.")
@options.goal_option
@options.value_option
@options.filter_options
@options.json_option
def importance(
    runs: dict[Project, list[RunView]],
    metric: str,
    goal: Goal | None,
    value: Which | None,
    as_json: bool,
) -> None:
    """Which settings go with a metric by more than chance."""
    from stepwell.reading.importance import effects_on

    every = [run for own in runs.values() for run in own]
    found = effects_on(every, measure := measure_of(every, metric, goal, value))
    if as_json:
        asked = {**options.named(list(runs)), "metric": metric, "value": measure.which}
        print_json({**asked, "settings": [each._asdict() for each in found]})
    elif found:
        rows = (
            [
                *each[:3],
                "yes" if each.matters else "no",
                " to ".join(str(rounded(end)) for end in each.best or ()),
            ]
            for each in found
        )
        print_table(found[0]._fields, rows)
    if not found:
        notify("Nothing can be judged: it takes results that differ, and two runs a value.")
    elif not any(each.matters for each in found):
        counted = sum(standing_of(run, measure).counted for run in every)
        notify(f"No setting stands out from chance in the {counted:,} runs that have {metric!r}.")
    elif measure.direction.goal is None:
        notify(f"No value is named as the best. {unknown_goal(metric)}")
