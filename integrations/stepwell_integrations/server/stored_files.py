"""Finds the stored file that a request names, for the dashboard and the protocol alike."""

import os
from pathlib import Path


def file_inside(root: Path, name: str) -> Path | None:
    """Names may come from anyone, so neither `..` nor a link may lead out."""
    # Checked before the disk is touched: on Windows, resolving `//host/share` contacts that host.
    if "\0" in name or not Path(os.path.normpath(root / name)).is_relative_to(
        os.path.normpath(root)
    ):
        return None
    file = Path(os.path.realpath(root / name))
    return file if file.is_relative_to(os.path.realpath(root)) and os.path.isfile(file) else None


def blob_file(folder: Path, project: str, digest: str) -> Path | None:
    root = folder / "artifacts" / project / "blobs" / "sha256"
    return file_inside(root, f"{digest[:2]}/{digest}")
