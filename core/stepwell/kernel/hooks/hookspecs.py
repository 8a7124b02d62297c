"""The hooks. An implementation may take any subset of a hook's arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Protocol

import pluggy

if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from pathlib import Path

    import click

    from stepwell.api.run import Run
    from stepwell.api.snapshot import ProjectSnapshot
    from stepwell.kernel.records.model import Alert, Row
    from stepwell.transfer.outbox import Outbox

hookspec = pluggy.HookspecMarker("stepwell")
hookimpl = pluggy.HookimplMarker("stepwell")


class Collector(NamedTuple):
    """A source of system metrics. `sample` is called every `interval` seconds, off the training
    thread, and at least once in every run."""

    sample: Callable[[], Mapping[str, Any]]
    interval: float = 10.0


class Exporter(Protocol):
    """Writes a snapshot of a project to the place `to`, and returns what it wrote."""

    def __call__(self, snapshot: ProjectSnapshot, to: str) -> Sequence[Path | str]: ...


class Importer(NamedTuple):
    """A kind of source for `stepwell import`.

    `read(source, intake, **options)` gives the source's runs to an `Intake`. `options` has the
    help for each option that it takes; their values are text. Of several importers that recognise
    a source, the one of highest `rank` reads it.
    """

    description: str
    recognises: Callable[[str], bool]
    read: Callable[..., None]
    options: Mapping[str, str] = {}
    rank: int = 0


class SyncTarget(NamedTuple):
    """A place that `stepwell sync` can send a project to. The first of `options` chooses it.

    `send(project, **options)` gets None for an option that was not given. It returns where it
    sent, or None if nothing was waiting. A `default` target also runs when none is chosen.
    """

    send: Callable[..., str | None]
    options: Sequence[click.Option]
    default: bool = False


class Remote(Protocol):
    """A server or a lake. Making one does not yet call it."""

    destination: str  # its address without credentials, which marks what waits for it

    def start(self, outbox: Outbox) -> None:
        """Begin to send, in the background, whatever comes into a run's outbox."""

    def finish(self, deadline: float) -> None:
        """Send the rest, until `time.monotonic()` reaches `deadline`, and say what is left.

        Where the user set no timeout, a method `drain(seconds)` is called instead, if there is
        one. It goes on until nothing has moved for that long.
        """

    def find_run(self, project: str, id: str | None, name: str | None) -> Mapping[str, Any] | None:
        """A run to resume: its `id`, `name`, `group`, `tags`, `config` and `last_step`, and
        perhaps the other fields of `stepwell.plugin_api.remotes.find_run`.

        Where `init` has an id and does not resume, a method `has_run(project, id)` is asked
        instead, if there is one. It says False if it cannot tell at once.
        """

    def find_artifact(self, project: str, spec: str) -> dict[str, Any]:
        """A version, with the fields of `stepwell get artifact --json`."""

    def open_blob(self, project: str, digest: str) -> BinaryIO: ...

    def project_names(self) -> list[str]: ...

    def open_project(self, name: str) -> AbstractContextManager[Any]:
        """What `query`, `list` and `get` use in place of a `Project`."""


@hookspec
def stepwell_remotes() -> Mapping[str, Callable[[str], Remote]] | None:
    """Makes the place that `server_url`, `space_id` or `lake` names, by the name of that option."""


@hookspec
def stepwell_exporters() -> Mapping[str, Exporter] | None:
    """Export formats, by the name that `--format` takes."""


@hookspec
def stepwell_importers() -> Mapping[str, Importer] | None:
    """Kinds of source for `stepwell import`, by the name that `--format` takes."""


@hookspec
def stepwell_sync_targets() -> list[SyncTarget] | None:
    """Places that `stepwell sync` can send a project to."""


@hookspec
def stepwell_collectors(run: Run) -> Iterable[Collector] | None:
    """Sources of system metrics for this run."""


@hookspec
def stepwell_encoders(run: Run) -> Mapping[type | str, Callable[[Any], Any]] | None:
    """Functions that make a value loggable, by class. A name such as `"pandas.DataFrame"` (the
    top-level package and the class) saves importing it. They run inside `log()`."""


@hookspec
def stepwell_init_options() -> Iterable[str] | None:
    """Names of further options that `init` takes. Their values are in `run.options`."""


@hookspec
def stepwell_commands() -> Iterable[click.Command] | None:
    """Subcommands of `stepwell`."""


@hookspec
def stepwell_viewers() -> Mapping[str, Callable[..., Any]] | None:
    """Ways to look at projects. `stepwell.show()` calls the one named `dashboard`."""


@hookspec
def stepwell_redirects() -> Mapping[str, Callable[..., None]] | None:
    """Functions that send a library's calls here, by the name that `stepwell.redirect` takes.

    For `init(sync_tensorboard=True)`, the one named `tensorboard` is called with that run.
    """


@hookspec
def stepwell_attach(target: Any, run: Run | None) -> object | None:
    """Install logging on `target` and return what was installed, or None if it is not yours."""


@hookspec
def stepwell_run_opening(run: Run) -> None:
    """A run is starting. This is called inside `init`, so keep it quick."""


@hookspec
def stepwell_run_ending(run: Run, error: str | None) -> None:
    """A run is ending as `run.status` says, and can still record. Called inside `finish`."""


@hookspec
def stepwell_run_started(run: Run) -> None:
    """A run has started or resumed."""


@hookspec
def stepwell_batch_written(run: Run, rows: Sequence[Row], system_rows: Sequence[Row]) -> None:
    """These rows are now in the database. Each comes once, in order."""


@hookspec
def stepwell_alert_raised(run: Run, alert: Alert) -> None:
    """An alert is now in the database."""


@hookspec
def stepwell_run_finished(run: Run) -> None:
    """The run has ended; `run.status` says how. No event follows."""
