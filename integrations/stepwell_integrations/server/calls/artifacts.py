"""The calls by which runs make and use artifacts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import stepwell
from stepwell import NotFoundError, Project, UsageError
from stepwell_integrations.server.calls.writes import intake_for


def stepwell_artifact(
    folder: Path,
    project: str,
    run: str,
    run_id: str,
    record: dict[str, Any],
    timestamp: str | None = None,
    log_id: str | None = None,
) -> dict[str, Any] | None:
    """Apply a record of a run's journal, once. Returns the version that it names."""
    if (source := record.get("project") or project) != project:
        version = _version(folder, source, record)
        if version:
            _add_use(folder, source, version, run_id=run_id, run_name=run, run_project=project)
    else:
        _apply(folder, project, run, run_id, record, timestamp, log_id)
        version = _version(folder, project, record)
    return version and {"version": version["version"]}


def stepwell_alias(folder: Path, project: str, spec: str, alias: str, by: str) -> str:
    return Project(project, folder).alias_artifact(spec, alias, by)


def artifact_log(
    folder: Path,
    project: str,
    name: str,
    type: str,
    description: str | None,
    metadata: dict[str, Any] | None,
    manifest: list[dict[str, Any]],
    aliases: list[str] | None,
    run_name: str,
    run_id: str | None,
    overwrite: bool = False,
) -> dict[str, Any]:
    record = {"direction": "output", "name": name, "type": type, "description": description}
    more = {"metadata": metadata, "manifest": manifest, "aliases": aliases, "overwrite": overwrite}
    digest = _apply(folder, project, run_name, run_id or run_name, {**record, **more})
    return Project(project, folder).artifact(f"{name}:{digest}").facts


def log_artifact_use(
    folder: Path, project: str, version_id: int, run_name: str, run_id: str | None
) -> None:
    versions = (each for it in Project(project, folder).artifacts() for each in it["versions"])
    if not (version := next((v for v in versions if v["version_id"] == version_id), None)):
        raise UsageError(f"The project {project!r} has no artifact version {version_id!r}.")
    record = {"direction": "input", "name": version["name"], "digest": version["manifest_digest"]}
    _apply(folder, project, run_name, run_id or run_name, record)


def _apply(
    folder: Path, project: str, run: str, run_id: str, record: dict[str, Any], *when: Any
) -> str:
    if record.get("direction") == "output":
        _check_type(folder, project, record["name"], record["type"])
    with intake_for(folder, project) as intake, intake.run(run_id, run) as incoming:
        return incoming.add_artifact_record(record, *when)


def _check_type(folder: Path, project: str, name: str, kind: str) -> None:
    with suppress(NotFoundError):
        for each in Project(project, folder).artifacts():
            if each["name"] == name and each["type"] != kind:
                raise UsageError(
                    f"The artifact {name!r} has the type {each['type']!r}, not {kind!r}."
                )


def _version(folder: Path, project: str, record: dict[str, Any]) -> dict[str, Any] | None:
    with suppress(NotFoundError):
        return Project(project, folder).artifact(f"{record['name']}:{record['digest']}").facts
    return None


def _add_use(folder: Path, project: str, version: dict[str, Any], **run: str) -> None:
    """By a run of another project, which must not appear among the runs of this one."""
    used = stepwell.IncomingVersion(version["manifest"], links=[{**run, "direction": "input"}])
    with intake_for(folder, project) as intake:
        intake.add_artifact(version["name"], version["type"], [used])


CALLS = (stepwell_artifact, stepwell_alias, artifact_log, log_artifact_use)
