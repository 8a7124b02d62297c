"""A project's snapshot on the Hub: as a static Space, or as a dataset."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import stepwell
from stepwell_integrations.exporters import static
from stepwell_integrations.hub import cards, limits, live
from stepwell_integrations.hub.repository import Repository

_OWNED = ("media/", "artifacts/")


def to_space(
    project: stepwell.Project,
    space_id: str,
    sdk: str | None,
    bucket_id: str | None,
    private: bool | None,
    force: bool | None,
    include: Sequence[str] | None = None,
) -> str:
    if sdk not in (None, "static", "docker"):
        raise stepwell.UsageError(
            f"The sdk is 'static' or, for a live server, 'docker', not {sdk!r}."
        )
    space, public = Repository("space", space_id), private is False
    its_own = space.info.sdk if space.info else None
    sdk = sdk or ("docker" if its_own == "docker" else "static")
    if its_own not in (None, sdk):
        raise stepwell.UsageError(f"{space.url} is a {its_own} Space. Choose another name.")
    if bucket_id and sdk == "static":
        raise stepwell.UsageError("A static Space holds its own data. Leave out --bucket-id.")
    space.check(public, bool(force))
    if sdk == "docker":
        live.deploy(space, bucket_id, public, bool(force))
        stepwell.sync(project.name, dir=project.dir, server_url=space.id)
    else:
        _publish(project, space, public, force, include)
    return space.id


def to_dataset(
    project: stepwell.Project,
    dataset_id: str,
    private: bool | None,
    force: bool | None,
    include: Sequence[str] | None = None,
) -> str:
    dataset, public = Repository("dataset", dataset_id), private is False
    dataset.check(public, bool(force))
    _publish(project, dataset, public, force, include)
    return dataset.id


def _publish(
    project: stepwell.Project,
    repository: Repository,
    public: bool,
    force: bool | None,
    include: Sequence[str] | None,
) -> None:
    if not force:
        _refuse_losses(project, repository)
    is_space, name = repository.kind == "space", project.name
    layout = static.site if is_space else static.dataset
    readme = cards.static_space(name) if is_space else cards.dataset(name, repository.id)
    with tempfile.TemporaryDirectory(prefix="stepwell-sync-") as scratch:
        # Closed before the upload, which may be long.
        with project.snapshot(include=include or ()) as snapshot:
            files = limits.fitted(layout(snapshot, Path(scratch)), repository)
        repository.create(public, "static" if is_space else None)
        repository.publish(files, readme, _OWNED)


def _refuse_losses(project: stepwell.Project, repository: Repository) -> None:
    """A sync replaces the snapshot, which must not cost another machine its runs or rows."""
    here = {run.id: run for run in project.runs()}
    ahead = [
        run["name"]
        for run in repository.document("runs.json") or ()
        if run["id"] not in here or run["log_count"] > here[run["id"]].row_count
    ]
    if ahead:
        raise stepwell.UsageError(
            f"{repository.url} has {len(ahead):,} run(s) with rows that are not in project "
            f"{project.name!r}, such as {ahead[0]!r}. To keep them, first run `stepwell import "
            f"hf://{repository.kind}s/{repository.id}`. To remove them, add --force."
        )
