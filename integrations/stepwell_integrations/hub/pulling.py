"""`stepwell import hf://...`: a dataset or a static Space, back in a project."""

import re
import tempfile
from pathlib import Path

from huggingface_hub import HfApi

import stepwell
from stepwell_integrations.exporters.folders import unrestricted
from stepwell_integrations.hub.plugin import SOURCES

_REPOSITORY = rf"(?:{'|'.join(map(re.escape, SOURCES))})(dataset|space)s/([^/@]+/[^/@]+)(?:@(.+))?"
_DATA = ["*.parquet", "*.json", "media/*", "artifacts/*", "index.html"]  # which marks a site


def pull(source: str, intake: stepwell.Intake, **options: str) -> None:
    if not (named := re.fullmatch(_REPOSITORY, source.rstrip("/"))):
        raise stepwell.UsageError("Name it as hf://datasets/USER/NAME or hf://spaces/USER/NAME.")
    kind, id, revision = named.groups()
    scratch = unrestricted(Path(tempfile.gettempdir()))
    with tempfile.TemporaryDirectory(prefix="stepwell-pull-", dir=scratch) as folder:
        HfApi().snapshot_download(
            id, repo_type=kind, revision=revision, local_dir=folder, allow_patterns=_DATA
        )
        stepwell.import_into(intake, folder, "parquet", **options)
