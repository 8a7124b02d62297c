"""Serves a project's media and the files of its artifacts, and nothing else."""

import mimetypes
from pathlib import Path

from starlette.responses import FileResponse, Response

import stepwell
from stepwell.plugin_api.remotes.files import blob_file, file_within
from stepwell_integrations.dashboard import active_content, plotly

_HEADERS = {
    "Content-Security-Policy": f"sandbox allow-scripts; {active_content.POLICY}",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, max-age=3600",
}


def media(project: stepwell.Project, name: str, download: bool) -> Response:
    file = _found(file_within(project.dir / "media" / project.name, name), name)
    kind = mimetypes.guess_type(name)[0] or ""
    if download:
        return _download(file)
    if not active_content.is_active(name):
        shown = kind.startswith(("image/", "audio/", "video/"))
        return FileResponse(file, headers=_HEADERS, media_type=kind) if shown else _download(file)
    safe = active_content.wrapped(name, file.read_bytes())
    return _download(file) if safe is None else Response(safe, headers=_HEADERS, media_type=kind)


def blob(project: stepwell.Project, digest: str, name: str) -> Response:
    return _download(_found(blob_file(project.dir, project.name, digest), digest), name)


def plotly_script(project: stepwell.Project) -> Response:
    if (file := plotly.installed_script()) is None:
        raise stepwell.NotFoundError("To draw this figure, `pip install plotly` on the server.")
    return _download(file)


def _download(file: Path, name: str = "") -> Response:
    return FileResponse(
        file, headers=_HEADERS, media_type="application/octet-stream", filename=name or file.name
    )


def _found(file: Path | None, name: str) -> Path:
    if file is None:
        raise stepwell.NotFoundError(f"The project has no file {name!r}.")
    return file
