"""The `html` format: the dashboard and a project's data in one file, which opens from disk."""

from collections.abc import Mapping
from pathlib import Path

import stepwell
from stepwell_integrations.exporters import folders, static


@stepwell.hookimpl
def stepwell_exporters() -> Mapping[str, stepwell.Exporter]:
    return {"html": export}


def export(snapshot: "stepwell.ProjectSnapshot", to: str) -> list[Path]:
    from stepwell_integrations.dashboard.site import single_page

    snapshot = snapshot.published()
    file = Path(to).expanduser()
    if "://" in to or file.suffix.lower() not in (".html", ".htm") or file.is_dir():
        file = folders.destination(to, "html") / f"{snapshot.name}.html"
    content = single_page(snapshot, static.stored_files(snapshot))
    with folders.staging(file.parent) as staging:
        (staging / file.name).write_bytes(content)
    return [file]
