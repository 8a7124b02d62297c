"""The calls by which a run makes and uses artifacts."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from stepwell.kernel.records.labels import checked_tags
from stepwell.kernel.tracking.live_run import LiveRun

if TYPE_CHECKING:  # most runs have no artifacts, and do not wait for these
    from stepwell.features.artifacts.artifact import Artifact, FilePath
    from stepwell.features.artifacts.logging import RunArtifacts


class ArtifactCalls(LiveRun):
    def log_artifact(
        self,
        artifact_or_path: Artifact | FilePath,
        name: str | None = None,
        type: str | None = None,
        aliases: Iterable[str] | None = None,
        overwrite: bool = False,
        tags: Iterable[str] | None = None,
    ) -> Artifact:
        """Store files as a version that this run made. `overwrite` removes the earlier versions.

        `tags` go into the version's metadata.
        """
        from stepwell.features.artifacts.sources import as_artifact

        artifact = as_artifact(artifact_or_path, name, type)
        if tags:
            artifact.metadata["tags"] = list(checked_tags(tags))
        return self._artifacts.log(artifact, aliases or (), overwrite)

    def use_artifact(self, artifact_or_name: Artifact | str, type: str | None = None) -> Artifact:
        """Find `[project/]name[:version or alias]`, and record it as an input of this run."""
        return self._artifacts.use(artifact_or_name, type)

    def alias_artifact(self, artifact_or_name: Artifact | str, alias: str) -> None:
        """Give a stored version an alias, taking it from the version that has it."""
        self._artifacts.alias(artifact_or_name, alias)

    def discard_artifact(self, artifact_or_name: Artifact | str) -> None:
        """Remove a version that this run alone made, unless it has an alias or a run used it."""
        self._artifacts.discard(artifact_or_name)

    @cached_property
    def _artifacts(self) -> RunArtifacts:
        from stepwell.features.artifacts.logging import RunArtifacts

        return RunArtifacts(self._inner)

    def _before_end(self, timeout: float) -> None:
        if "_artifacts" in vars(self):
            self._artifacts.settle(timeout)
        super()._before_end(timeout)

    def _after_fork(self) -> None:
        vars(self).pop("_artifacts", None)  # what is unsettled is the parent's
        super()._after_fork()
