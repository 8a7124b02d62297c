"""`stepwell status`."""

import json

import click

import stepwell
from stepwell import Outbox, Project

_COLUMNS = ("project", "run", "destination", "rows", "files", "artifacts", "state", "refusal")


@click.command()
@click.option("--dir", metavar="FOLDER", help="The data folder.")
@click.option("--project", "-p", help="The project's name. [default: all]")
@click.option("--run", "-r", help="Only this run of the project.")
@click.option("--cancel", is_flag=True, help="Never send it. It stays stored here.")
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
def status(
    dir: str | None, project: str | None, run: str | None, cancel: bool, as_json: bool
) -> None:
    """Show what has yet to reach a server or a lake."""
    if project is None and (run or cancel):
        raise click.UsageError("--run and --cancel need --project.")
    outboxes = _waiting(dir, project, run)
    if project and cancel and not run:
        from stepwell_integrations.remote.sending import unsettled

        unsettled.forget(stepwell.data_folder(dir), project)
    found = [
        {"project": each.project, "run": each.run_name, "run_id": each.run_id}
        | {"destination": each.destination, **each.backlog()._asdict()}
        for each in outboxes
    ]
    if as_json:
        click.echo(json.dumps({"pending": found}, indent=2))
    elif found:
        shown = (each | {"state": "unsent" if each["state"] else "sent"} for each in found)
        stepwell.print_table(_COLUMNS, ([each[name] for name in _COLUMNS] for each in shown))
    if not found:
        stepwell.notify("Nothing is waiting to be sent.")
    elif cancel:
        for outbox in outboxes:
            outbox.cancel()
        stepwell.notify("That will not be sent. `stepwell sync --server-url` can still send it.")
    else:
        stepwell.notify("Live runs send theirs as they go. `stepwell sync` sends the rest.")


def _waiting(dir: str | None, name: str | None, run: str | None) -> list[Outbox]:
    if name is not None:
        project = Project(name, dir)
        run_id = run and project.run(run).id
        return [each for each in Outbox.waiting(project) if run_id in (None, each.run_id)]
    found = []
    for each in stepwell.project_names(stepwell.data_folder(dir)):
        try:
            found += Outbox.waiting(Project(each, dir))
        except stepwell.StoreError as error:  # one damaged project must not hide the others
            stepwell.notify(str(error))
    return found
