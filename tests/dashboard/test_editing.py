import pytest
from playwright.sync_api import expect

import stepwell
from stepwell.plugin_api import editing
from tests.artifacts.files import log_text
from tests.dashboard.hosting import static_host
from tests.programs import python
from tests.remote.stores import TOKENS
from tests.servers import serve


@pytest.fixture
def mode():
    return "live"


@pytest.fixture
def project():
    for name in "abc":
        with stepwell.init("p", f"run-{name}", id=name, tags=["old"]) as run:
            run.log({"loss": ord(name)})
    return stepwell.Project("p")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def forgive(complaints, status):
    """Chromium reports each refused request on its console."""
    assert any(str(status) in each for each in complaints)
    complaints[:] = [each for each in complaints if str(status) not in each]


def test_a_run_is_renamed_tagged_and_described_beside_another_editor(visit, project, complaints):
    page = visit("p", "run", run="a")
    button(page, "Rename").click()
    page.get_by_label("Name", exact=True).fill("<b>wide</b>")
    page.keyboard.press("Enter")
    expect(page.locator(".run-page > header > h2")).to_have_text("<b>wide</b>")
    button(page, "Edit tags").click()
    project.tag_run("a", add=["theirs"])
    page.get_by_label("New tags").fill("x, y")
    page.get_by_role("checkbox", name="old").uncheck()
    button(page, "Save").click()
    expect(page.locator(".run-page > header .tags .badge")).to_have_text(["theirs", "x", "y"])
    button(page, "Add notes").click()
    page.get_by_label("Notes", exact=True).fill("**mine** <img src=x>")
    editing.revise_run(project, "a", {"notes": editing.Revision(None, "their text")})
    button(page, "Save").click()
    expect(page.locator("dialog .theirs")).to_have_text("their text")
    expect(page.get_by_label("Notes", exact=True)).to_have_value("**mine** <img src=x>")
    assert project.run("a").notes == "their text"
    button(page, "Replace theirs").click()
    expect(page.locator(".notes strong")).to_have_text("mine")
    expect(page.locator(".notes")).to_have_text("mine <img src=x>")
    forgive(complaints, 409)


def test_typed_notes_outlast_going_back_and_a_deletion_by_another(visit, project, complaints):
    page = visit("p", "runs")
    notes = page.get_by_label("Notes", exact=True)
    page.get_by_role("link", name="run-a").click()
    button(page, "Add notes").click()
    notes.fill("an hour's work")
    page.keyboard.press("Escape")  # Playwright declines to discard it
    expect(notes).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="run-a").click()
    button(page, "Add notes").click()
    editing.bin_runs(project, ["a"])
    expect(page.get_by_text("run-a is in the bin")).to_be_visible()
    button(page, "Save").click()
    expect(page.locator("dialog").get_by_role("alert")).to_contain_text("is in the bin")
    editing.undelete_runs(project, ["a"])
    button(page, "Save").click()
    expect(page.locator(".notes")).to_have_text("an hour's work")
    editing.bin_runs(project, ["a"])
    page.reload()
    button(page, "Bring it back").click()
    expect(page.locator(".notes")).to_have_text("an hour's work")
    forgive(complaints, 404)


def test_ticked_runs_are_hidden_deleted_and_brought_back_after_a_reload(visit, project):
    page = visit("p", "runs")
    listed = page.locator(".ticked-run")
    page.get_by_label("Show run-c").uncheck()
    button(page, "Hide").click()
    expect(listed).to_have_text(["run-c"])
    page.get_by_label("Filter runs").fill("run-a")
    button(page, "Show 1 hidden run").click()
    expect(listed).to_have_text(["run-a"])
    page.get_by_label("Filter runs").fill("")
    button(page, "Undo").click()
    expect(listed).to_have_count(3)
    button(page, "Delete").click()
    button(page, "Cancel").click()
    assert len(project.runs()) == 3
    button(page, "Delete").click()
    button(page, "Delete 2 runs").click()
    expect(listed).to_have_text(["run-c"])
    page.reload()
    button(page, "Bin (2)").click()
    page.get_by_role("checkbox", name="run-a").uncheck()
    button(page, "Bring back 1 run").click()
    expect(listed).to_have_text(["run-b", "run-c"])
    project.gc()
    expect(button(page, "Bin (1)")).to_be_hidden()


def test_an_alias_is_moved_and_its_history_shown(visit, complaints):
    with stepwell.init("p", "trainer") as run:
        for text in "abc":
            log_text(run, text, aliases=["best"] if text == "a" else [])
    project = stepwell.Project("p")
    [name] = [artifact["name"] for artifact in project.artifacts()]
    page = visit("p", "artifacts")
    button(page, "Set an alias").click()
    button(page, "best (v0)").click()
    page.get_by_label("Your name").fill("me")
    project.alias_artifact(f"{name}:v1", "best", by="other")
    button(page, "Move from v0 to v2").click()
    button(page, "Move from v1 to v2").click()
    expect(
        page.get_by_role("table", name="Alias history").locator("tbody tr:has(td)")
    ).to_contain_text(["bestv1v2me", "bestv0v1other", "v0run trainer"])
    assert project.artifact(f"{name}:best").version == "v2"
    forgive(complaints, 409)


def test_a_viewer_edits_only_after_giving_the_write_token(browser, project, folder):
    with serve(folder, tokens=TOKENS) as server, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.url}?token={TOKENS.read}#/runs?project=p")
        button(page, "Sign in to edit").click()
        page.get_by_label("Write token").fill(TOKENS.read)
        button(page, "Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("not this server's write token")
        expect(button(page, "Delete")).to_have_count(0)
        page.get_by_label("Write token").fill(TOKENS.write)
        button(page, "Sign in").click()
        button(page, "Hide").click()
        expect(page.get_by_text("Hid 3 runs.")).to_be_visible()
        assert [cookie["value"] for cookie in context.cookies()] == [TOKENS.read]


@pytest.mark.parametrize("mode", ["static"])
def test_an_export_shows_notes_and_offers_no_edit(visit, project):
    editing.revise_run(project, "a", {"notes": editing.Revision(None, "# Why")})
    page = visit("p", "run", run="a")
    expect(page.locator(".notes").get_by_role("heading")).to_have_text("Why")
    for name in ("Rename", "Edit notes", "Sign in to edit"):
        expect(button(page, name)).to_have_count(0)


# Each way in which a page can send a POST. A form's body is made to be valid JSON.
SENDING = """async (url) => {
  const body = JSON.stringify({ name: "tags", args: { runs: ["a"], add: ["sent"] } });
  const headers = { "Content-Type": "application/json" };
  for (const mode of ["cors", "no-cors"]) {
    await fetch(url, { method: "POST", body, headers, mode }).catch(() => {});
  }
  try { navigator.sendBeacon(url, new Blob([body], { type: "application/json" })); } catch {}
  const form = document.body.appendChild(document.createElement("form"));
  Object.assign(form, { action: url, method: "post", enctype: "text/plain", target: "sink" });
  const input = form.appendChild(document.createElement("input"));
  Object.assign(input, { name: body.slice(0, -3), value: body.slice(-3).padStart(4, "x") });
  const sink = Object.assign(document.createElement("iframe"), { name: "sink" });
  document.body.append(sink);
  try { form.submit(); } catch {}
  await new Promise((done) => setTimeout(done, 200));
}"""


def test_no_other_site_and_no_logged_page_can_edit(browser, project, folder, tmp_path):
    with stepwell.init("p", id="a", resume="must") as run:
        run.log({"page": stepwell.Html("<p>logged</p><script>0</script>")})
    [point] = project.points("a", ["page/file_path"])["page/file_path"]
    (tmp_path / "site").mkdir()
    with (
        serve(folder) as server,
        static_host(tmp_path / "site") as site,
        browser.new_context() as context,
    ):
        url, page = f"{server.url}data/edit?project=p", context.new_page()
        framing = f"<link rel=icon href=data:,><iframe src='{server.url}#/runs?project=p'></iframe>"
        (tmp_path / "site/index.html").write_text(framing)
        page.goto(f"{site}index.html")
        framed = page.frame_locator("iframe")
        expect(framed.get_by_text("Edit in a new tab")).to_be_attached()
        expect(button(framed, "Delete")).to_have_count(0)
        page.evaluate(SENDING, url)
        page.goto(f"{server.url}data/media?project=p&name={point['value'].partition('/')[2]}")
        button(page, "Run scripts").click()
        expect(page.frame_locator("iframe").get_by_text("logged")).to_be_visible()
        for frame in page.frames[::-1]:
            frame.evaluate(SENDING, url)
        assert project.run("a").tags == ("old",)
        page.goto(server.url)  # the same script does edit from the dashboard's own page
        page.evaluate(SENDING, url)
        assert project.run("a").tags == ("old", "sent")


def test_a_failed_runs_page_shows_its_traceback_once(visit):
    source = """
        import stepwell
        stepwell.init("p", id="r")
        print("  last words")
        try:
            {}["batch"]
        except KeyError as error:
            raise ValueError("bad" + " batch") from error
    """
    python(source, status=1)
    page = visit("p", "run", run="r")
    expect(page.locator(".traceback.failed")).to_contain_text("ValueError: bad batch")
    expect(page.locator(".traceback.printed")).to_have_text("last words")
