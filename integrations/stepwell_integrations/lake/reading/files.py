"""Fetches a lake's media. A name from the lake is never used as a path before it is checked."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import stepwell
from stepwell.plugin_api.remotes.files import file_within
from stepwell_integrations.lake import layout
from stepwell_integrations.lake.store import Store


@contextmanager
def scratch_folder(intake: stepwell.Intake) -> Iterator[Path]:
    """Make room for downloads on the data folder's disk, where gc finds what a kill has left."""
    (cache := intake.dir / "cache" / intake.project).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="lake-", dir=cache) as folder:
        yield Path(folder)


class Media(Mapping[str, Path]):
    """The files that are in the lake and not here, each downloaded when a row asks for it."""

    def __init__(self, store: Store, project: str, intake: stepwell.Intake, scratch: Path) -> None:
        self._store = store
        self._project = project
        self._here = intake.dir / "media" / intake.project
        self._file = scratch / "media"
        self._held: str | None = None  # the one in that file

    def __getitem__(self, name: str) -> Path:
        if name != self._held:
            self._held = None
            if file_within(self._here, name):
                raise KeyError(name)
            try:
                download(self._store, layout.media_name(self._project, name), self._file)
            except FileNotFoundError:
                raise KeyError(name) from None
            self._held = name
        return self._file

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter([self._held] if self._held else [])

    def __len__(self) -> int:
        return int(self._held is not None)


def download(store: Store, name: str, to: Path) -> None:
    """A name or a link that leads out of the lake counts as a missing file."""
    is_plain = "\0" not in name and {"", ".", ".."}.isdisjoint(re.split(r"[/\\]", name))
    if not is_plain or (store.is_local and not file_within(Path(store.root), name)):
        raise FileNotFoundError(name)
    store.download(name, to)


def bring_saved(store: Store, project: str, intake: stepwell.Intake, scratch: Path) -> None:
    """Bring the files from `save()`, which no row names."""
    folder = layout.media_name(project, "files")
    found = {intake.stable_id("lake", *entry): entry.name for entry in store.list(folder)}
    for source in intake.new_sources(found):
        with suppress(FileNotFoundError):
            download(store, found[source], file := scratch / "saved")
            intake.add_media(f"files{found[source].removeprefix(folder)}", file)
            intake.add_sources([source])
