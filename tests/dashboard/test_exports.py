import math
import zlib
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import RedirectResponse
from starlette.staticfiles import StaticFiles

import stepwell
from stepwell_integrations.dashboard import page as bundled
from tests import programs
from tests.dashboard.charts import says
from tests.dashboard.hosting import hosted

ANSWERS = Path("site/dashboard/answers.bin")


@pytest.fixture
def project():
    with stepwell.init("p", "a") as run:
        for step in range(3):
            run.log({"loss": step, "secret": 0.123456789})
        run.log({"page": stepwell.Html("<p>Logged</p>")})
    return stepwell.Project("p")


def test_a_host_may_ignore_ranges_and_redirect_large_files_to_a_store(browser, project):
    """As the Hugging Face Hub redirects them."""
    project.export("site", "static")
    files = StaticFiles(directory="site", html=True)

    async def without_ranges(scope, receive, send):
        headers = [header for header in scope["headers"] if header[0] != b"range"]
        await files({**scope, "headers": headers}, receive, send)

    async def redirecting(scope, receive, send):
        is_large = scope["path"].endswith(".bin")
        await (RedirectResponse(store + scope["path"][1:]) if is_large else files)(
            scope, receive, send
        )

    with (
        hosted(CORSMiddleware(without_ranges, allow_origins=["*"])) as store,
        hosted(redirecting) as site,
        browser.new_page() as page,
    ):
        page.goto(site)
        says(page, "loss", "1 line; Step 0 to 2")


def test_a_static_export_opened_from_disk_says_what_to_do(browser, project):
    project.export("site", "static")
    with browser.new_page() as page:
        page.goto(Path("site/index.html").resolve().as_uri())
        expect(page.get_by_role("alert")).to_contain_text("--format html")


def test_keys_that_were_left_out_are_nowhere_in_an_export(project):
    project.export("site", "static", keys=["loss"])
    parts, packed = (
        [path.read_bytes() for path in Path("site").rglob("*.json")],
        ANSWERS.read_bytes(),
    )
    while packed:
        parts.append((stream := zlib.decompressobj()).decompress(packed))
        packed = stream.unused_data
    assert any(b"loss" in part for part in parts)
    secret = np.full(3, 0.123456789).view(np.uint8).reshape(-1, 8).T.tobytes()
    for trace in (b"secret", b"0.123456789", secret, b"trackio.html"):
        assert not any(trace in part for part in parts)


def test_logged_markup_comes_back_whole_from_a_static_export(project, folder):
    project.export("site", "static")
    programs.cli("import", "site", "--project", "copy")
    originals = [path.read_bytes() for path in (folder / "media/p").rglob("*.html")]
    assert originals
    assert [path.read_bytes() for path in (folder / "media/copy").rglob("*.*")] == originals


def test_the_page_goes_to_a_file_or_into_a_folder(project):
    assert project.export("mail/results.HTML") == [Path("mail/results.HTML")]
    assert project.export("mail", "html") == [Path("mail/p.html")]
    assert sorted(path.name for path in Path("mail").iterdir()) == ["p.html", "results.HTML"]


def test_another_site_is_not_overwritten(project):
    Path("site").mkdir()
    Path("site/index.html").write_text("Mine")
    with pytest.raises(stepwell.UsageError, match="Export to another folder"):
        project.export("site", "static")
    assert Path("site/index.html").read_text() == "Mine"


def test_without_the_dashboard_the_data_is_still_exported(project, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(bundled, "_BUNDLE", tmp_path / "none")
    assert Path("site/metrics.parquet") in project.export("site", "static")
    assert "The export has no page" in capsys.readouterr().err
    with pytest.raises(stepwell.NotFoundError, match="STEPWELL_NO_DASHBOARD"):
        project.export("page.html")


@pytest.mark.parametrize("mode", ["static"])
def test_a_page_that_was_exported_again_asks_to_be_reloaded(visit, project):
    page = visit("p", metrics="loss")
    says(page, "loss", "1 line")
    with stepwell.init("p", "b") as run:
        run.log({"loss": 7, "secret": 8})
        run.log({"loss": 9, "secret": 10})
    project.export("host/some/path", "static")
    page.get_by_label("X", exact=True).select_option(label="Time of day")
    expect(page.get_by_text("Reload the page")).to_be_visible()
    page.reload()
    says(page, "loss", "2 lines")


@pytest.mark.parametrize("mode", ["static", "html"])
def test_integers_and_nans_are_exact_at_any_depth(visit):
    with stepwell.init("p", "a") as run:
        table = stepwell.Table(
            columns=["id", "scores"], data=[[1234567890123456789, [0.5, math.nan]]]
        )
        run.log({"rows": table})
    page = visit("p", "tables")
    expect(page.get_by_role("main")).to_contain_text("1234567890123456789")
    expect(page.get_by_role("main")).to_contain_text("NaN")
