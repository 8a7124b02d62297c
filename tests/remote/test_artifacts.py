import random
import socket
from pathlib import Path

import pytest

import stepwell
from tests.programs import eventually
from tests.remote.stores import TOKENS, contents, pending


def log(run, content, name="model", **options):
    Path("model.bin").write_bytes(content)
    return run.log_artifact("model.bin", name, **options)


def fetched(artifact):
    return Path(artifact.download(), "model.bin").read_bytes()


def blobs(folder):
    return sorted(path.read_bytes() for path in folder.glob("artifacts/p/blobs/sha256/*/*"))


def test_use_artifact_fetches_from_the_server(url, served, tmp_path, capsys):
    with stepwell.init("p", "a", dir=tmp_path / "a") as run:
        log(run, b"zero", aliases=["best"])
    with stepwell.init("p", "b", dir=tmp_path / "b") as run:
        assert log(run, b"one").version == "v0"
    assert f"model:v0 is model:v1 on {url}" in capsys.readouterr().err
    with stepwell.init("p", "c", dir=tmp_path / "b") as run:
        assert fetched(run.use_artifact("model:v0")) == b"zero"
        assert fetched(run.use_artifact("model:best")) == b"zero"
        assert fetched(run.use_artifact("model")) == b"one"
        with pytest.raises(stepwell.NotFoundError, match="Did you mean 'best'"):
            run.use_artifact("model:bets")
    used = stepwell.Project("p", served).artifact_links("c")
    assert [link["artifact"] for link in used] == ["model:v0", "model:v1"]


def test_an_artifact_of_another_project_keeps_its_lineage(url, served, tmp_path):
    with stepwell.init("data", "maker", dir=tmp_path / "a") as run:
        log(run, b"rows")
    with stepwell.init("p", "user") as run:
        assert fetched(run.use_artifact("data/model")) == b"rows"
    source = stepwell.Project("data", served)
    assert [run.name for run in source.runs()] == ["maker"]
    assert [(e["run"], e["run_project"]) for e in source.lineage("model")["downstream"]] == [
        ("user", "p")
    ]


def test_a_download_that_breaks_off_continues(url, proxy, tmp_path):
    content = random.Random(0).randbytes(3 << 20)
    with stepwell.init("p", dir=tmp_path / "a") as run:
        log(run, content)
    plan = iter(["cut", 503, "cut"])
    proxy.fault = lambda request: next(plan, None) if "artifact_blob/" in request.path else None
    with stepwell.init("p") as run:
        assert fetched(run.use_artifact("model")) == content
    ranges = [each.headers.get("range") for each in proxy.seen if "artifact_blob/" in each.path]
    assert ranges == [None, *[f"bytes={3 << 19}-"] * 2, f"bytes={9 << 18}-"]


def test_the_files_of_an_artifact_come_over_one_connection(server, tmp_path, monkeypatch):
    url = f"{server.url}?write_token={TOKENS.write}"
    for number in range(5):
        (tmp_path / "many" / str(number)).mkdir(parents=True)
        (tmp_path / "many" / str(number) / "file").write_text(str(number))
    with stepwell.init("p", dir=tmp_path / "a", server_url=url) as run:
        run.log_artifact(tmp_path / "many")
    with stepwell.init("p", server_url=url) as run:
        artifact = run.use_artifact("many")
    connect, made = socket.create_connection, []
    monkeypatch.setattr(
        socket, "create_connection", lambda *to, **how: made.append(to) or connect(*to, **how)
    )
    assert Path(artifact.download(), "4", "file").read_text() == "4"
    assert len(made) == 1


def test_a_damaged_blob_on_the_server_is_noticed(url, served, tmp_path):
    with stepwell.init("p", dir=tmp_path / "a") as run:
        digest = log(run, b"sound").manifest[0]["digest"]
    next(served.rglob(digest)).write_bytes(b"wrong")
    with stepwell.init("p") as run, pytest.raises(stepwell.StoreError, match="has changed"):
        run.use_artifact("model").download()


def test_a_version_on_its_way_is_used_without_the_server(url, proxy, impatient):
    with stepwell.init("p") as run:
        log(run, b"old", aliases=["first"])
    proxy.fault = lambda request: "drop"
    with stepwell.init("p") as run:
        log(run, b"new")
        assert fetched(run.use_artifact("model")) == b"new"
        with pytest.raises(stepwell.StepwellError, match="Cannot reach"):
            run.use_artifact("model:first")  # another machine may have moved it


def test_aliases_and_discards_travel(url, served, folder):
    with stepwell.init("p") as run:
        versions = [log(run, content) for content in (b"0", b"1", b"2")]
        eventually(lambda: not any(each["artifacts"] for each in pending()))
        run.alias_artifact(versions[1], "best")
        run.discard_artifact(versions[0])
    [artifact] = stepwell.Project("p", served).artifacts()
    assert [(each["version"], each["aliases"]) for each in artifact["versions"]] == [
        (1, ["best"]),
        (2, ["latest"]),
    ]
    assert blobs(served) == [b"1", b"2"]


def test_an_overwrite_frees_the_servers_disk_of_what_nothing_else_holds(url, served):
    with stepwell.init("p") as run:
        log(run, b"0", "other")
        for content in (b"0", b"1", b"2"):
            log(run, content, overwrite=True)
            eventually(lambda: not any(each["artifacts"] for each in pending()))
    assert blobs(served) == [b"0", b"2"]


def test_a_version_overwritten_before_its_turn_is_never_sent(url, proxy, served, impatient):
    proxy.fault = lambda request: 503
    with stepwell.init("p") as run:
        for content in (b"0", b"1", b"2"):
            log(run, content, overwrite=True)
    proxy.fault = lambda request: None
    stepwell.sync()
    assert len(proxy.calls("upload")) == 1
    assert fetched(stepwell.Project("p", served).artifact("model")) == b"2"
    assert pending() == []


def test_a_checkpoint_is_discarded_though_its_successor_was_never_sent(url, proxy, served):
    with stepwell.init("p") as run:
        kept = log(run, b"0", aliases=["best"])
        eventually(lambda: not any(each["artifacts"] for each in pending()))
        proxy.fault = lambda request: 503
        for content in (b"1", b"2"):
            earlier, kept = kept, log(run, content, aliases=["best"])
            run.discard_artifact(earlier)
        proxy.fault = lambda request: None
    assert blobs(served) == [b"2"]
    assert stepwell.Project("p", served).artifact("model:best").version == kept.version == "v2"


def test_a_blob_that_the_server_has_is_not_uploaded_again(url, proxy, served, folder):
    with stepwell.init("p") as run:
        log(run, b"same", "first")
        log(run, b"same", "second")
    assert len(proxy.calls("upload")) == 1
    assert contents(served) == contents(folder)


def test_a_clash_of_types_is_refused_and_the_rest_arrives(url, served, tmp_path, capsys):
    with stepwell.init("p", dir=tmp_path / "a") as run:
        log(run, b"0", type="model")
    with stepwell.init("p") as run:
        log(run, b"1", type="dataset")
        log(run, b"2", "other")
    assert "has the type 'model', not 'dataset'" in capsys.readouterr().err
    stored = stepwell.Project("p", served).artifacts()
    assert [(each["name"], each["num_versions"]) for each in stored] == [("model", 1), ("other", 1)]
    assert pending()[0]["artifacts"] == 1
