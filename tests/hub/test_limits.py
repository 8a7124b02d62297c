"""What the Hub holds, and life without its client."""

from pathlib import Path

import pytest

import stepwell
from stepwell_integrations.hub import limits
from tests.programs import cli, python


def log_pages(count):
    with stepwell.init("p", "r") as run:
        for step in range(count):
            run.log({"page": stepwell.Html(f"<b>{step}</b>")})


def test_no_commit_adds_or_removes_over_100_files(hub):
    log_pages(230)
    stepwell.sync("p", dataset_id="me/runs")
    dataset = hub.repos["dataset", "me/runs"]
    assert sum(name.endswith(".html") for name in dataset.files) == 230
    stepwell.Project("p").delete_run("r")
    stepwell.sync("p", dataset_id="me/runs", force=True)
    assert not any(name.endswith(".html") for name in dataset.files)
    assert max(map(len, dataset.commits)) == 100


def test_a_crowded_folder_is_refused_before_anything_is_made(hub, monkeypatch):
    monkeypatch.setattr(limits, "FOLDER_ENTRIES", 30)
    log_pages(31)
    with pytest.raises(stepwell.UsageError, match=r"media/.* would have 31 entries"):
        stepwell.sync("p", dataset_id="me/runs")
    assert not hub.repos


def test_a_space_goes_without_the_blobs_that_do_not_fit(hub, monkeypatch, capsys):
    with stepwell.init("p", "r") as run:
        for name, size in [("large", 9_000_000), ("small", 9)]:
            Path(name).write_bytes(b"w" * size)
            run.log_artifact(name, name=name, type="model")
    monkeypatch.setattr(limits, "SPACE_BYTES", 1000)
    with pytest.raises(stepwell.UsageError, match="a Space holds about 1 GB"):
        stepwell.sync("p", space_id="me/site")
    assert not hub.repos
    monkeypatch.setattr(limits, "SPACE_BYTES", 8_000_000)
    stepwell.sync("p", space_id="me/site")
    files = hub.repos["space", "me/site"].files
    assert [len(files[name]) for name in files if name.startswith("artifacts/")] == [9]
    assert "Left out the 1 largest" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["/commit/", "/info/lfs/"])
def test_a_full_quota_is_no_reason_to_log_in(hub, monkeypatch, place):
    log_pages(1)
    answer, full = hub.answer, (403, {"error": "Private repository storage limit reached"})
    monkeypatch.setattr(hub, "answer", lambda *asked: full if place in asked[1] else answer(*asked))
    with pytest.raises(stepwell.StepwellError, match=r"limit reached\)\. Free some storage"):
        stepwell.sync("p", dataset_id="me/runs")


def test_without_the_client_training_goes_on_and_one_line_says_what_to_install():
    done = python(
        """
        import sys
        sys.modules["huggingface_hub"] = None
        import stepwell, stepwell.cli
        with stepwell.init("p", "r", space_id="me/team") as run:
            run.log({"loss": 1})
        sys.argv[1:] = ["sync", "-p", "p", "--dataset-id", "me/runs"]
        stepwell.cli.main()
        """,
        status=1,
    )
    assert done.stderr.count("`pip install huggingface-hub`") == 2
    assert stepwell.Project("p").run("r").summary == {"loss": 1}


def test_nothing_goes_into_a_new_repository_that_came_out_public(hub, monkeypatch):
    log_pages(1)
    create = hub._create
    monkeypatch.setattr(hub, "_create", lambda asked: create(asked | {"visibility": "public"}))
    with pytest.raises(stepwell.UsageError, match="open to everyone"):
        stepwell.sync("p", dataset_id="me/runs")
    assert len(hub.repos["dataset", "me/runs"].commits) == 1


def test_an_import_in_offline_mode_names_the_switch(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = cli("import", "hf://datasets/me/p", "-p", "p", status=1)
    assert done.stderr == "Error: HF_HUB_OFFLINE is set. Unset it to use the Hub.\n"
