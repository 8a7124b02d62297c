"""The shapes of what is stored about artifacts."""

from typing import Any, NotRequired, Required, TypedDict

from stepwell.features.artifacts.manifests import Entry


class ArtifactRecord(TypedDict, total=False):
    """A run made or used a version (`direction`), or aliased or discarded one (`change`)."""

    name: Required[str]
    digest: str
    direction: str
    change: str
    alias: str | None
    by: str  # who moved the alias, if no run did
    project: str  # of a used version that only the run's server has
    # Of a version that was made:
    type: str
    description: str | None
    metadata: dict[str, Any]
    aliases: list[str]
    overwrite: bool
    number: int
    manifest: list[Entry]


class Version(TypedDict):
    artifact_id: int
    version_id: int
    version: int
    name: str
    type: str
    description: str | None
    manifest_digest: str
    metadata: dict[str, Any] | None
    size_bytes: int
    producer_run_id: str | None
    producer_run_name: str | None
    created_at: str
    aliases: list[str]
    manifest: NotRequired[list[Entry]]


class Link(TypedDict):
    """A run used (`input`) or made (`output`) a version."""

    depth: NotRequired[int]  # in a lineage
    run: str
    run_id: str
    run_project: str | None
    direction: str
    artifact: str
    type: str
    created_at: str


class CheckedLink(TypedDict):
    """A link from outside."""

    run_id: str | None
    run_name: str | None
    run_project: str | None
    direction: str
    created_at: str
