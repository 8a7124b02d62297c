from pathlib import Path

import pytest
from playwright.sync_api import expect

import stepwell


def log_artifacts():
    Path("rows.csv").write_text("a,b")
    with stepwell.init("p", "prepare") as run:
        run.log_artifact("rows.csv", "rows", "dataset")
    for number in range(2):
        with stepwell.init("p", f"train-{number}") as run:
            run.use_artifact("rows")
            Path("weights").write_text(f"weights {number}")
            model = stepwell.Artifact("model", "model", metadata={"score": number + 0.5})
            model.add_file("weights", "final/my weights.bin")
            model.add_reference(Path("rows.csv").absolute().as_uri(), "source")
            run.log_artifact(model, aliases=[] if number else ["best"])
    with stepwell.init("p", "test") as run:
        run.use_artifact("model:best")


@pytest.mark.parametrize("mode", ["live", "static", "html"])
def test_versions_aliases_lineage_and_downloads(visit):
    log_artifacts()
    page = visit("p", "artifacts")
    nodes = page.locator(".lineage .node")
    expect(nodes).to_have_text(["prepare", "rows:v0", "train-1", "model:v1"])
    page.get_by_label("Search artifacts").fill("best")
    page.get_by_role("navigation", name="Artifacts").get_by_role("link").click()
    expect(nodes).to_have_text(["prepare", "rows:v0", "train-0", "model:v0", "test"])
    expect(page.locator(".facts").last).to_have_text("score0.5")
    expect(page.get_by_role("row", name="source")).to_contain_text("file://")
    with page.expect_download() as download:
        page.get_by_label("Download final/my weights.bin").click()
    assert download.value.suggested_filename == "my weights.bin"
    assert download.value.path().read_text() == "weights 0"

    nodes.get_by_role("link", name="train-0").click()
    expect(page.locator(".with-aliases")).to_have_text(["rows:v0latest", "model:v0best"])
    page.get_by_role("link", name="rows:v0").click()
    expect(nodes).to_have_count(7)


@pytest.mark.parametrize("mode", ["live"])
def test_an_alias_that_moves_is_followed(visit):
    log_artifacts()
    page = visit("p", "artifacts", artifact="model:best")
    expect(page.get_by_role("heading", name="model:v0")).to_be_visible()
    with stepwell.init("p") as run:
        run.alias_artifact("model:v1", "best")
    expect(page.get_by_role("heading", name="model:v1")).to_be_visible()
