import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import stepwell
from stepwell import Artifact, Project, StepwellError, StoreError, UsageError
from tests.artifacts.files import blob_names, log_text, read_tree, write_tree
from tests.programs import python, sql


@pytest.fixture
def run():
    return stepwell.init("p")


def test_editing_the_source_or_a_download_leaves_the_store_alone(run):
    artifact = log_text(run, "abc")
    for place in ("source", artifact.download("out")):
        with open(f"{place}/w.txt", "r+") as file:
            file.write("xyz")
    assert read_tree(artifact.download("out")) == {"w.txt": b"abc"}


def test_a_damaged_or_missing_blob_is_reported_and_logging_again_repairs_it(run, folder):
    artifact = log_text(run, "abc")
    (blob,) = folder.glob("artifacts/p/blobs/*/*/*")
    blob.write_text("abd")
    with pytest.raises(StoreError, match="has changed"):
        artifact.download("out")
    assert os.listdir("out") == []
    log_text(run, "abc")
    assert read_tree(artifact.download("out")) == {"w.txt": b"abc"}
    blob.unlink()
    with pytest.raises(StoreError, match="is missing"):
        artifact.download("other")


@pytest.mark.parametrize(
    "change",
    [
        {"path": "../escaped"},
        {"path": "a/../../escaped"},
        {"path": "..\\escaped"},
        {"path": "link/escaped"},
        {"digest": "../../../../p.db"},
    ],
)
def test_a_download_stays_in_its_folder_whatever_the_manifest_says(run, folder, change):
    manifest = [{**log_text(run, "abc").manifest[0], **change}]
    sql(folder / "p.db", "UPDATE artifact_versions SET manifest = ?", json.dumps(manifest))
    Path("place/out").mkdir(parents=True)
    Path("place/out/link").symlink_to("..")
    with pytest.raises(StepwellError):
        Project("p").artifact("model").download("place/out")
    assert (os.listdir("place"), os.listdir("place/out")) == (["out"], ["link"])


def test_a_link_at_a_files_place_is_replaced_not_followed(run):
    write_tree(".", {"precious": b"keep", "out/other": b""})
    Path("out/w.txt").symlink_to("../precious")
    log_text(run, "abc").download("out")
    assert (Path("precious").read_text(), Path("out/w.txt").read_text()) == ("keep", "abc")


def test_links_in_a_source_folder_are_followed_once(run):
    write_tree(".", {"cache/weights": b"w", "d/own": b"o"})
    for name, target in {"file": "../cache/weights", "sub": "../cache", "loop": "."}.items():
        Path("d", name).symlink_to(target)
    artifact = run.log_artifact("d")
    assert read_tree(artifact.download()) == {"own": b"o", "file": b"w", "sub/weights": b"w"}
    assert read_tree(artifact.download("part", path_prefix="sub/")) == {"sub/weights": b"w"}


def test_a_large_file_is_streamed_with_a_progress_bar_on_a_terminal():
    import pty

    source = """
        import tracemalloc, stepwell
        with open("big", "wb") as file:
            file.truncate(100 << 20)
        run = stepwell.init("p")
        tracemalloc.start()
        run.log_artifact("big").download()
        print(tracemalloc.get_traced_memory()[1] >> 20)
    """
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs) as terminal:
        done = python(source, stderr=terminal, env={**os.environ, "TERM": "xterm"})
        assert b"Storing big" in screen.read(4096)
    assert int(done.stdout) < 40


def log_reference(run, uri, **options):
    artifact = Artifact("data")
    artifact.add_reference(uri, **options)
    return run.log_artifact(artifact)


def test_a_referenced_folder_is_hashed_and_not_copied(run, folder):
    tree = write_tree("my data", {"a b.csv": b"1", "sub/c": b"2"}).absolute()
    artifact = log_reference(run, tree.as_uri(), name="raw")
    assert blob_names(folder) == set()
    assert artifact.get_entry_uri("raw/a b.csv") == (tree / "a b.csv").as_uri()
    assert read_tree(artifact.download()) == {"raw/a b.csv": b"1", "raw/sub/c": b"2"}
    (tree / "sub/c").write_text("3")
    with pytest.raises(StoreError, match="has changed"):
        artifact.download("again")
    assert log_reference(run, tree.as_uri(), name="raw").version == "v1"


class Served(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("ETag", f'"{self.server.etag}"')
        self.send_header("Content-Length", "5")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)


def test_a_web_reference_is_pinned_by_its_etag(run, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Served) as server:
        server.etag, server.body = "one", b"hello"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        uri = f"http://127.0.0.1:{server.server_port}/a.txt"
        artifact = log_reference(run, uri)
        assert artifact.manifest == [{"path": "a.txt", "digest": "one", "size": 5, "ref": uri}]
        assert read_tree(artifact.download()) == {"a.txt": b"hello"}
        for server.etag, server.body, problem in (
            ("one", b"he", "cut short"),
            ("two", b"", "changed"),
        ):
            with pytest.raises(StoreError, match=problem):
                artifact.download("again")
        server.shutdown()
    assert os.listdir("again") == []


def test_other_schemes_are_recorded_and_never_contacted(run, capsys):
    artifact = log_reference(run, "s3://bucket/train.parquet")
    assert "without a checksum" in capsys.readouterr().err
    with pytest.raises(StoreError, match="skip_references"):
        artifact.download()
    assert read_tree(artifact.download(skip_references=True)) == {}


@pytest.mark.parametrize("uri", ["s3://me:hunter2@b/f", "s3://b/f?X-Amz-Signature=hunter2"])
def test_a_uri_with_a_credential_is_refused_without_showing_it(uri):
    with pytest.raises(UsageError, match="credential") as caught:
        Artifact("data").add_reference(uri)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("address", ["file", "http://127.0.0.1:1/private"])
def test_a_strangers_unchecked_reference_is_not_followed(tmp_path, monkeypatch, address):
    (secret := tmp_path / "key").write_text("private")
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "elsewhere")
        with stepwell.init("p", dir="theirs") as run:
            log_reference(run, secret.as_uri() if address == "file" else address, checksum=False)
        if address == "file":
            assert read_tree(Project("p", "theirs").artifact("data").download()) == {
                "key": b"private"
            }
    stepwell.import_runs("theirs", "p")
    artifact = Project("p").artifact("data")
    with pytest.raises(UsageError, match="another machine"):
        artifact.download("here")
    assert read_tree(artifact.download("here", skip_references=True)) == {}
    if address == "file":
        assert read_tree(artifact.download("here", trust_references=True)) == {"key": b"private"}
