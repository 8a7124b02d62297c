"""`stepwell check`: a gate for CI."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import click

from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.cli.output import print_json
from stepwell.kernel.errors import UsageError
from stepwell.kernel.notices import notify
from stepwell.kernel.records.model import Status
from stepwell.reading.definitions import Goal
from stepwell.reading.goals import Direction, unknown_goal
from stepwell.reading.ranking import Which, measure_of, missing_metric, standing_of
from stepwell.reading.views import RunView
from stepwell.terminal import print_table


class Verdict(NamedTuple):
    check: str
    passed: bool
    detail: str


class Tolerance(NamedTuple):
    amount: float
    relative: bool


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text!r} is not a finite number.")
    return number


def _tolerance(text: str) -> Tolerance:
    if (amount := _number(text.removesuffix("%"))) < 0:
        raise ValueError("It cannot be negative.")
    return Tolerance(amount / 100, True) if text.endswith("%") else Tolerance(amount, False)


@click.command()
@options.project_option
@options.run_option(required=False)
@click.option("--metric", "-m", required=True, help="The key to check.")
@click.option("--min", "lowest", type=_number, metavar="X", help="Fail below this.")
@click.option("--max", "highest", type=_number, metavar="X", help="Fail above this.")
@click.option("--baseline", metavar="RUN", help="Fail if worse than this run.")
@click.option("--tolerance", type=_tolerance, metavar="X|X%", help="How much worse may pass.")
@options.goal_option
@options.value_option
@options.json_option
def check(
    project: Project,
    run: RunView | None,
    metric: str,
    lowest: float | None,
    highest: float | None,
    baseline: str | None,
    tolerance: Tolerance | None,
    goal: Goal | None,
    value: Which | None,
    as_json: bool,
) -> int:
    """Exit with 1 on a regression, a NaN, a missing metric or a run that did not finish.

    Without --run, it checks the latest run.
    """
    if tolerance and baseline is None:
        raise click.UsageError("--tolerance needs --baseline.")
    run = run or options.latest_run(project)
    reference = None if baseline is None else options.named_run(project, baseline)
    if reference and reference.id == run.id:
        raise UsageError(
            f"The run to check is the baseline, {run.name!r}. Name another with --run."
        )
    measure = measure_of([run], metric, goal, value)
    if reference and measure.direction.goal is None:
        raise click.UsageError(unknown_goal(metric))
    if measure.declared or measure.which == "best":
        notify(str(measure))
    verdicts = list(_soundness(run, metric, "run"))
    found = standing_of(run, measure).value
    if reference:
        verdicts += _soundness(reference, metric, "baseline")
    if found is not None:
        verdicts += _limits(found, lowest, highest)
        if reference and (usual := standing_of(reference, measure).value) is not None:
            verdicts.append(_against(found, usual, measure.direction, tolerance))
    passed = all(verdict.passed for verdict in verdicts)
    if as_json:
        asked = {"project": project.name, "run": run.name, "metric": metric, "value": found}
        print_json({**asked, "passed": passed, "checks": [each._asdict() for each in verdicts]})
    else:
        rows = (("ok" if ok else "FAILED", name, detail) for name, ok, detail in verdicts)
        print_table(["result", "check", "detail"], rows, header=False)
    return 0 if passed else 1


def _soundness(run: RunView, metric: str, role: str) -> Iterator[Verdict]:
    reason = "".join(f" ({line})" for line in (run.error or "").strip().splitlines()[-1:])
    ending = f"{run.name}: {run.status}{reason}"
    yield Verdict(f"{role} finished", run.status is Status.FINISHED, ending)
    last, stats = run.last(metric), run.stats(metric)
    if type(last) not in (int, float):
        detail = str(missing_metric([run], metric)) if last is None else "not a number"
        yield Verdict(f"{role} has it", False, detail)
    elif stats and stats.non_finite:
        detail = f"{stats.non_finite:,} of {stats.values:,} values of {metric} are NaN or infinite"
        yield Verdict(f"{role} is finite", False, detail)
    else:
        detail = (
            "its main loss ended on NaN or an infinity" if run.diverged else f"{metric} is {last}"
        )
        yield Verdict(f"{role} is finite", math.isfinite(last) and not run.diverged, detail)


def _limits(found: float, lowest: float | None, highest: float | None) -> Iterator[Verdict]:
    if lowest is not None:
        yield Verdict("min", found >= lowest, f"{found} must be at least {lowest}")
    if highest is not None:
        yield Verdict("max", found <= highest, f"{found} must be at most {highest}")


def _against(
    found: float, usual: float, direction: Direction, tolerance: Tolerance | None
) -> Verdict:
    amount, relative = tolerance or (0.0, False)
    allowed = amount * abs(usual) if relative else amount
    worse_by = found - usual if direction.goal == "min" else usual - found
    # 0.8 - 0.7 is a little over 0.1.
    passed = worse_by <= allowed or math.isclose(worse_by, allowed)
    detail = f"{found} against {usual}, with a tolerance of {allowed:g}; {direction}"
    return Verdict("baseline", passed, detail)
