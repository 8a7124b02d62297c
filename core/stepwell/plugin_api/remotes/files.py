"""For servers: finds the stored file that a request names. The name may come from anyone."""

from pathlib import Path

from stepwell.features.media.folder import file_within

__all__ = ["blob_file", "file_within"]


def blob_file(folder: Path, project: str, digest: str) -> Path | None:
    """Find an artifact's file by its SHA-256."""
    root = folder / "artifacts" / project / "blobs" / "sha256"
    return file_within(root, f"{digest[:2]}/{digest}")
