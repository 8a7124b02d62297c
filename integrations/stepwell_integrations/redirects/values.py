"""Rich values and artifacts that take the other trackers' further options."""

import getpass
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from types import SimpleNamespace
from typing import Any, TypeVar

import stepwell
from stepwell_integrations.redirects.stand_ins import (
    Unsupported,
    forgiving,
    known_options,
    warn_once,
)

Value = TypeVar("Value")


def _taking_any_option(base: type[Value]) -> type[Value]:
    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        base.__init__(self, *arguments, **known_options(base.__init__, options))

    return type(base.__name__, (base,), {"__init__": __init__, "__module__": __name__})


def _unsupported_method(self: object, name: str) -> Unsupported:
    if name.startswith("_"):
        raise AttributeError(name)
    return Unsupported(f"{type(self).__name__}.{name}")


Audio = _taking_any_option(stepwell.Audio)
Histogram = _taking_any_option(stepwell.Histogram)
Html = _taking_any_option(stepwell.Html)
Object3D = _taking_any_option(stepwell.Object3D)
Video = _taking_any_option(stepwell.Video)


class Image(stepwell.Image):
    """An image with its arguments in W&B's order."""

    def __init__(
        self, data_or_path: Any = None, mode: Any = None, caption: object = None, **options: Any
    ) -> None:
        options = known_options(stepwell.Image.__init__, options)
        super().__init__(data_or_path, caption, mode=mode, **options)


class WandbAudio(stepwell.Audio):
    """Audio with its arguments in W&B's order."""

    def __init__(
        self, data_or_path: Any = None, sample_rate: Any = None, caption: Any = None, **options: Any
    ) -> None:
        options = known_options(stepwell.Audio.__init__, options)
        super().__init__(data_or_path, caption, sample_rate, **options)


class Table(stepwell.Table):
    """A table with its arguments in W&B's order."""

    def __init__(
        self,
        columns: Any = None,
        data: Any = None,
        rows: Any = None,
        dataframe: Any = None,
        **options: Any,
    ) -> None:
        options = known_options(stepwell.Table.__init__, options)
        super().__init__(columns, data, dataframe, rows, **options)

    def iterrows(self) -> Iterator[tuple[int, list[Any]]]:
        return enumerate([row.get(name) for name in self.columns] for row in self.data)

    def get_dataframe(self) -> Any:
        return import_module("pandas").DataFrame(self.data, columns=self.columns or None)

    add_row = stepwell.Table.add_data
    __getattr__ = _unsupported_method


class Artifact(stepwell.Artifact):
    """An artifact whose faults are warnings."""

    _aliases: list[str] | None = None  # as the script has edited them
    _saved_aliases: tuple[str, ...] | None = None
    _adopted_with = ""

    def __init__(
        self,
        name: str,
        type: str = "unspecified",
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        known_options(stepwell.Artifact.__init__, options)
        super().__init__(artifact_name(name), type, description, metadata)

    @classmethod
    def adopt(cls, artifact: Any) -> Any:
        """Give the same habits to an artifact that Stepwell made."""
        if type(artifact) is stepwell.Artifact:
            artifact.__class__ = cls
        if isinstance(artifact, cls):
            artifact._adopted_with = artifact._labels()
        return artifact

    def download(self, root: Any = None, **options: Any) -> str:
        given = {name: value for name, value in options.items() if value is not None}
        return super().download(root, **known_options(stepwell.Artifact.download, given))

    @property  # type: ignore[override]
    def aliases(self) -> list[str]:
        if self._aliases is None and self.project:
            self._aliases = list(super().aliases)
        return [] if self._aliases is None else self._aliases

    @aliases.setter
    def aliases(self, aliases: Iterable[str]) -> None:
        self._aliases = list(aliases)

    @forgiving
    def save(self) -> None:
        """Log a new artifact, and move the aliases that were added to this version."""
        if not self.project:
            self.adopt(stepwell.log_artifact(self))
            self._aliases = [*super().aliases, *self._aliases] if self._aliases else None
        if self._labels() != self._adopted_with:
            warn_once("Artifact.save() leaves a version's metadata and description as they are.")
        if self._aliases is None:
            return
        wanted = tuple(map(artifact_name, self._aliases))
        saved = self._saved_aliases or super().aliases
        for alias in wanted:
            if alias not in (*saved, "latest"):
                self._move_here(alias)
        if set(saved) - {*wanted, "latest"}:
            warn_once("Artifact.save() removes no alias. Move it to another version.")
        self._saved_aliases = wanted

    def _move_here(self, alias: str) -> None:
        assert self._location
        version = f"{self.name}:{self.digest}"  # a server may number it otherwise
        if self._remote:
            with self._remote.open_project(self._location.project) as project:
                project.alias_artifact(version, alias, getpass.getuser())
        else:
            project = stepwell.Project(self._location.project, self._location.folder)
            project.alias_artifact(version, alias)

    def _labels(self) -> str:
        return repr((self.metadata, self.description))

    def get_entry(self, name: str) -> SimpleNamespace:
        """Find one file, which has a `download()` of its own."""
        if name not in [entry["path"] for entry in self.wait().manifest]:
            raise KeyError(f"{self.name!r} has no file {name!r}.")
        return SimpleNamespace(
            path=name, download=lambda root=None: f"{self.download(root, path_prefix=name)}/{name}"
        )

    get_path = get_entry

    def __setitem__(self, name: str, value: object) -> None:
        _unsupported_method(self, "add")(value, name)

    def file(self, root: Any = None) -> str:
        """Download an artifact of one file, and return that file."""
        if len(self.manifest) != 1:
            raise stepwell.UsageError(f"{self.name!r} has several files. Use download().")
        return f"{self.download(root)}/{self.manifest[0]['path']}"

    # W&B's further options are about its cache.
    @forgiving
    def add_file(self, local_path: Any, name: Any = None, *more: Any, **options: Any) -> None:
        super().add_file(local_path, name)

    @forgiving
    def add_dir(self, local_path: Any, name: Any = None, *more: Any, **options: Any) -> None:
        super().add_dir(local_path, name)

    add_reference = forgiving(stepwell.Artifact.add_reference)
    __getattr__ = _unsupported_method


def artifact_name(name: object) -> str:
    """Make a valid name of one that a framework took from a run's, such as `model-out/try 1`."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", str(name))
