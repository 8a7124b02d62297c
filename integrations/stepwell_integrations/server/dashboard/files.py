"""Serves a project's media and the files of its artifacts, and nothing else."""

import mimetypes
import os
from pathlib import Path

from starlette.responses import FileResponse, Response

import stepwell
from stepwell_integrations.server.dashboard import inert, plotly

_HEADERS = {
    "Content-Security-Policy": f"sandbox allow-scripts; {inert.POLICY}",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, max-age=3600",
}


def media(project: stepwell.Project, name: str, download: bool) -> Response:
    file = _inside(project.dir / "media" / project.name, name)
    kind = mimetypes.guess_type(name)[0] or ""
    if download:
        return _download(file)
    if not inert.is_active(name):
        shown = kind.startswith(("image/", "audio/", "video/"))
        return FileResponse(file, headers=_HEADERS, media_type=kind) if shown else _download(file)
    safe = inert.wrapped(name, file.read_bytes())
    return _download(file) if safe is None else Response(safe, headers=_HEADERS, media_type=kind)


def blob(project: stepwell.Project, digest: str, name: str) -> Response:
    root = project.dir / "artifacts" / project.name / "blobs" / "sha256"
    return _download(_inside(root, f"{digest[:2]}/{digest}"), name)


def plotly_script(project: stepwell.Project) -> Response:
    if (file := plotly.installed_script()) is None:
        raise stepwell.NotFoundError("To draw this figure, `pip install plotly` on the server.")
    return _download(file)


def _download(file: Path, name: str = "") -> Response:
    return FileResponse(
        file, headers=_HEADERS, media_type="application/octet-stream", filename=name or file.name
    )


def _inside(root: Path, name: str) -> Path:
    """Rows may come from anyone, so neither `..` nor a link may lead out."""
    # Checked before the disk is touched: on Windows, resolving `//host/share` contacts that host.
    if "\0" not in name and Path(os.path.normpath(root / name)).is_relative_to(
        os.path.normpath(root)
    ):
        file = Path(os.path.realpath(root / name))
        if file.is_relative_to(os.path.realpath(root)) and os.path.isfile(file):
            return file
    raise stepwell.NotFoundError(f"The project has no file {name!r}.")
