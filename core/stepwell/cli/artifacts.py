"""`stepwell list artifacts`, `get artifact`, `get lineage` and `alias`."""

import click

from stepwell.api.project import Project
from stepwell.cli.options import Command, any_project_option, json_option
from stepwell.cli.output import print_json
from stepwell.cli.several import Listing, listing_options
from stepwell.features.artifacts.promoting import user_name
from stepwell.kernel.notices import notify
from stepwell.reading.views import RunView
from stepwell.terminal import local_time, print_table

_LINK_FIELDS = ("run", "direction", "artifact", "type")


@click.command("artifacts")
@listing_options
def list_artifacts(project: Project, run: RunView | None) -> Listing:
    """A project's artifacts, or the versions that one run used and made."""
    found = project.artifact_links(run) if run else project.artifacts()
    fields = ("name", "type", "num_versions", "latest_version", "size_bytes", "aliases")
    columns = _LINK_FIELDS if run else fields
    rows = ([each[column] for column in columns] for each in found)
    return Listing({"links" if run else "artifacts": found}, columns, rows)


def _version_options(command: Command) -> Command:
    command = click.option("--version", help="vN, an alias or a digest. [default: latest]")(command)
    return click.option("--name", required=True, help="The name, or name:version.")(command)


def _spec(name: str, version: str | None) -> str:
    return f"{name}:{version}" if version else name


@click.command("artifact")
@any_project_option
@_version_options
@click.option("--download", metavar="FOLDER", help="Also put verified copies of its files there.")
@click.option("--trust-references", is_flag=True, help="Also fetch those without a checksum.")
@json_option
def get_artifact(
    project: Project,
    name: str,
    version: str | None,
    download: str | None,
    trust_references: bool,
    as_json: bool,
) -> None:
    """One version of an artifact, and its files."""
    artifact = project.artifact(_spec(name, version))
    if download:
        folder = artifact.download(download, trust_references=trust_references)
        notify(f"{artifact.name}:{artifact.version} is in {folder}.")
    facts = artifact.facts
    if as_json:
        print_json(facts)
        return
    del facts["manifest"], facts["artifact_id"], facts["version_id"]
    print_table(["field", "value"], (row for row in facts.items() if row[1] is not None), False)
    click.echo()
    files = ((e["path"], e["size"], e.get("ref", e["digest"])) for e in artifact.manifest)
    print_table(["path", "size", "digest or reference"], files)


@click.command("lineage")
@any_project_option
@_version_options
@json_option
def get_lineage(project: Project, name: str, version: str | None, as_json: bool) -> None:
    """The runs and artifacts that led to a version, and those that came of it."""
    lineage = project.lineage(_spec(name, version))
    if as_json:
        print_json({"project": project.name, **lineage})
    else:
        columns = ("depth", *_LINK_FIELDS)
        sides = ("upstream", "downstream")
        rows = ([side, *map(link.get, columns)] for side in sides for link in lineage[side])
        print_table(("side", *columns), rows)


@click.command()
@click.argument("spec", metavar="NAME:VERSION")
@click.argument("alias", required=False)
@any_project_option
@json_option
def alias(project: Project, spec: str, alias: str | None, as_json: bool) -> None:
    """Move an alias to a version. With a NAME alone, list the moves of its aliases."""
    name, colon, _ = spec.partition(":")
    if bool(colon) != (alias is not None):
        raise click.UsageError("Give NAME:VERSION and ALIAS to move an alias, or a NAME alone.")
    if alias is not None:
        notify(f"{name}:{alias} is {project.alias_artifact(spec, alias, user_name())}.")
    if as_json:
        print_json({"project": project.name, "name": name, "moves": project.alias_moves(name)})
    elif alias is None:
        moves = project.alias_moves(name)
        rows = (
            [local_time(m["at"]), m["alias"], m["previous"], m["version"], m["by"]] for m in moves
        )
        print_table(["at", "alias", "previous", "version", "by"], rows)
