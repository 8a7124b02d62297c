"""A Space or a dataset on the Hub, as it was when opened."""

import hashlib
import io
import json
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors
from huggingface_hub.hf_api import RepoFile

import stepwell
from stepwell_integrations.exporters.static import CONTENTS
from stepwell_integrations.protocol.address import HUB_ID

Content = Path | bytes

README = "README.md"
_MADE_WITH_IT = {".gitattributes", README}
_TEMPLATE = {"index.html", "style.css"}  # of a new static Space
# The Hub advises 100 files for a commit, and takes 1 GB of small ones.
_COMMIT_FILES = 100
_COMMIT_BYTES = 500 << 20


def checked_id(text: str) -> str:
    if not HUB_ID.fullmatch(text):
        raise stepwell.UsageError(f"{text!r} is not a name on the Hub, which is USER/NAME.")
    return text


class Repository:
    def __init__(self, kind: Literal["space", "dataset"], id: str) -> None:
        self.api = HfApi(library_name="stepwell", library_version=stepwell.__version__)
        self.kind = kind
        self.id = checked_id(id)
        self.url = f"{self.api.endpoint}/{kind}s/{id}"
        self.info: Any = None
        self._files: dict[str, RepoFile] = {}
        self._head: str | None = None
        try:
            self._look()
        except errors.RepositoryNotFoundError:
            self.info = None

    @property
    def is_ours(self) -> bool:
        return CONTENTS in self._files

    def has(self, name: str) -> bool:
        return name in self._files

    def document(self, name: str) -> Any:
        """A JSON file's content, or None."""
        if name not in self._files:
            return None
        with tempfile.TemporaryDirectory() as folder:
            file = self.api.hf_hub_download(
                self.id, name, repo_type=self.kind, revision=self._head, local_dir=folder
            )
            return json.loads(Path(file).read_bytes())

    def check(self, public: bool, force: bool) -> None:
        """Refuses to show data to more people than was asked, or to overwrite other work."""
        if self.info is None:
            return
        # A protected Space has private files, but anyone can open it.
        is_private = self.info.private and getattr(self.info, "visibility", None) != "protected"
        if not is_private and not public:
            raise stepwell.UsageError(
                f"{self.url} is open to everyone. Add --public, or make it private."
            )
        if not (self.is_ours or force or self._is_unused()):
            raise stepwell.UsageError(
                f"{self.url} holds files that Stepwell did not put there. "
                "Choose another name, or add --force."
            )
        if is_private and public:
            stepwell.notify(f"{self.url} stays private. To open it, use its settings page.")

    def create(self, public: bool, sdk: str | None = None) -> None:
        """Without `exist_ok`, which would accept one that has just been made public."""
        if self.info is None:
            self.api.create_repo(self.id, repo_type=self.kind, private=not public, space_sdk=sdk)
            self._look()
            self.check(public, force=True)  # clients of different ages ask for privacy differently

    def publish(self, files: Mapping[str, Content], readme: str, owned: tuple[str, ...]) -> None:
        """Commits what differs, in order, and removes other files whose names start as `owned`."""
        if not self.is_ours:  # afterwards the README is its owner's to edit
            files = {README: readme.encode(), **files}
        # First, so that a sync that breaks off leaves a repository that is known to be ours.
        ordered = {CONTENTS: files[CONTENTS], **files}
        changed = {name: each for name, each in ordered.items() if not self._holds(name, each)}
        gone = [name for name in self._files if name.startswith(owned) and name not in files]
        if not changed and not gone:
            stepwell.notify(f"{self.url} is up to date.")
            return
        *earlier, last = _batches(changed)
        for batch in earlier:
            self._commit(batch, [])
        room = max(_COMMIT_FILES - len(last), 0)
        self._commit(last, gone[:room])
        for start in range(room, len(gone), _COMMIT_FILES):
            self._commit({}, gone[start : start + _COMMIT_FILES])
        size = sum(map(size_of, changed.values())) / 1e6
        stepwell.notify(f"Sent {len(changed):,} file(s), {size:,.1f} MB, to {self.url}")

    def _look(self) -> None:
        self.info = self.api.repo_info(self.id, repo_type=self.kind)
        self._head = self.info.sha
        tree = self.api.list_repo_tree(
            self.id, recursive=True, revision=self._head, repo_type=self.kind
        )
        self._files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}

    def _is_unused(self) -> bool:
        if others := self._files.keys() - _MADE_WITH_IT:
            commits = self.api.list_repo_commits(self.id, repo_type=self.kind)
            return others <= _TEMPLATE and len(commits) == 1
        return True

    def _holds(self, name: str, content: Content) -> bool:
        held = self._files.get(name)
        if held is None or held.size != size_of(content):
            return False
        if name.startswith("artifacts/blobs/"):  # named by their digests
            return True
        start = hashlib.sha256() if held.lfs else hashlib.sha1(b"blob %d\0" % held.size)
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
            digest = hashlib.file_digest(file, lambda: start).hexdigest()
        return digest == (held.lfs.sha256 if held.lfs else held.blob_id)

    def _commit(self, files: Mapping[str, Content], gone: list[str]) -> None:
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, content) for name, content in files.items()),
            *(CommitOperationDelete(name, is_folder=False) for name in gone),
        ]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "It seems that you are about to commit a data file")
            commit = self.api.create_commit(
                self.id,
                operations,
                commit_message="Sync from Stepwell",
                repo_type=self.kind,
                parent_commit=self._head,
            )
        self._head = commit.oid


def size_of(content: Content) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def _batches(files: Mapping[str, Content]) -> Iterator[dict[str, Content]]:
    """Only media and blobs are spread over commits. The tables change together, in the last."""
    spread = (CONTENTS, README, "media/", "artifacts/")
    tables = {name: each for name, each in files.items() if not name.startswith(spread)}
    batch: dict[str, Content] = {}
    size = 0
    for name in (name for name in files if name not in tables):
        if len(batch) >= _COMMIT_FILES or size >= _COMMIT_BYTES:
            yield batch
            batch, size = {}, 0
        batch[name] = files[name]
        size += size_of(files[name])
    if batch and len(batch) + len(tables) > _COMMIT_FILES:
        yield batch
        batch = {}
    yield batch | tables
