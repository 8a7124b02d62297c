"""`stepwell.import_runs`: hands a file or folder to the importer that recognises it."""

import os
from collections.abc import Mapping, Sequence

from stepwell.kernel.errors import NotFoundError, UsageError, not_found
from stepwell.kernel.hooks.hookspecs import Importer
from stepwell.kernel.hooks.host import installed_plugins, provided
from stepwell.kernel.state.registry import Receipt
from stepwell.kernel.storage.location import Folder
from stepwell.terminal import progress_bar
from stepwell.transfer.intake import Intake

Option = str | Sequence[str] | None  # only `run` may be several


def import_runs(
    source: str | os.PathLike[str],
    project: str,
    *,
    dir: Folder = None,
    format: str | None = None,
    restore: bool = False,
    **options: Option,
) -> Receipt:
    """Add the runs in a file or folder to a project. Repeating it adds only what is new."""
    with progress_bar() as report, Intake(project, dir, restore, report) as intake:
        import_into(intake, source, format, **options)
    return intake.receipt


def import_into(
    intake: Intake, source: str | os.PathLike[str], format: str | None = None, **options: Option
) -> None:
    """As `import_runs`, for an importer that has fetched or unpacked its source."""
    place = os.path.expanduser(source)
    importers = installed_importers()
    if format is None:
        format, *others = _recognised(importers, place)
        if others:
            intake.note(f"Read as {format}. For the rest, add --format {' or '.join(others)}.")
    elif format not in importers:
        raise not_found("format", format, importers)
    elif "://" not in place:
        _check_exists(place)
    importer = importers[format]
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - importer.options.keys():
        raise UsageError(f"The option {name!r} does not apply to {importer.description}.")
    importer.read(place, intake, **given)


def installed_importers() -> dict[str, Importer]:
    found: dict[str, Importer] = provided(installed_plugins(), "importers")
    return dict(sorted(found.items(), key=lambda pair: -pair[1].rank))


def _recognised(importers: Mapping[str, Importer], place: str) -> list[str]:
    if found := [name for name, importer in importers.items() if importer.recognises(place)]:
        return found
    _check_exists(place)
    kinds = "; ".join(f"{name} ({importer.description})" for name, importer in importers.items())
    raise UsageError(f"{place} is of no known kind. Name one with --format: {kinds}.")


def _check_exists(place: str) -> None:
    if not os.path.exists(place):
        raise NotFoundError(f"There is no file or folder {place}.")
