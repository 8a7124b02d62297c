"""What the framework tests ask of a stored project."""

import stepwell


def runs(project="p"):
    return stepwell.Project(project).runs()


def only_run(project="p"):
    [run] = runs(project)
    return run


def points(run, key, project="p"):
    series = stepwell.Project(project).series(run, key)
    return list(zip(series["step"].to_pylist(), series["value"].to_pylist(), strict=True))


def steps(run, key, project="p"):
    return [step for step, _ in points(run, key, project)]


def alerts(project="p"):
    return [alert for _, alert in stepwell.Project(project).alerts()]
