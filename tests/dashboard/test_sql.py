import pytest
from playwright.sync_api import expect

import stepwell
from stepwell_integrations.server import limited_sql
from tests.dashboard.tables import column

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def page(visit):
    with stepwell.init("p", "a", {"lr": 0.5}) as run:
        run.log({"val": {"it's loss": 0.25}})
    return visit("p", "sql")


def ask(page, sql):
    page.get_by_label("SQL").fill(sql)
    page.get_by_label("SQL").press("Control+Enter")


@pytest.mark.parametrize("mode", ["live"])
def test_the_examples_run_and_the_address_keeps_the_query(page):
    examples = {"Rows by run": "a10", "One metric": "a00.25", "Configs": "alr0.5"}
    for name, row in (examples | {"Tables": "alertsid, "}).items():
        page.get_by_role("button", name=name).click()
        expect(page.locator("tbody tr").first).to_contain_text(row)
    ask(page, "SELECT 9007199254740993, NULL, 1e999")
    page.reload()
    expect(page.locator("td")).to_have_text(["9007199254740993", "NULL", "Infinity"])
    page.get_by_label("SQL").fill("SELECT unsent")
    for name in ("Runs", "SQL"):
        page.get_by_role("link", name=name).click()
    expect(page.get_by_label("SQL")).to_have_value("SELECT unsent")


@pytest.mark.parametrize("mode", ["live"])
def test_writes_and_queries_past_the_limits_are_refused(page, complaints, monkeypatch):
    ask(page, "DELETE FROM metrics")
    expect(page.get_by_role("alert")).to_contain_text("read-only")
    ask(page, COUNTING + "SELECT i FROM n")
    expect(page.get_by_role("heading", name="The first 10,000 rows")).to_be_visible()
    expect(column(page, "Result", 1)).to_have_count(50)
    ask(page, COUNTING + "SELECT hex(zeroblob(2000000)) FROM n")
    expect(page.get_by_role("heading", name="The first 2 rows")).to_be_visible()
    monkeypatch.setattr(limited_sql, "SECONDS", 0.5)
    ask(page, COUNTING + "SELECT count(*) FROM n")
    expect(page.get_by_role("alert")).to_contain_text("took over 0.5 seconds")
    assert stepwell.Project("p").run("a").row_count == 1
    assert ["400" in complaint for complaint in complaints] == [True, True]
    complaints.clear()


@pytest.mark.parametrize("mode", ["static"])
def test_an_export_says_that_sql_needs_the_server(page):
    expect(page.get_by_text("SQL needs the live dashboard")).to_be_visible()


def test_a_query_that_needs_too_much_memory_is_refused():
    stepwell.init("hungry").finish()
    values = ", ".join(f"zeroblob(100000000) || '{letter}'" for letter in "abcdefgh")
    with pytest.raises(stepwell.QueryError, match="needs over 512 MB"):
        limited_sql.limited_query(stepwell.Project("hungry"), f"SELECT max({values})", 1, 100)
