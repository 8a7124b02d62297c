import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.tables import column

live = pytest.mark.parametrize("mode", ["live"])


def log_answers(run, step):
    chat = [{"role": "assistant", "content": "<b>Hi</b>"}]
    rows = [
        [f"prompt {n}", f"{run.name} says {step}-{n}", (n + step * len(run.name)) / 100, chat]
        for n in range(30)
    ]
    run.log({"t": stepwell.Table(["prompt", "answer", "reward", "7"], rows)}, step)


def log_runs():
    for name in ("a", "bb"):
        with stepwell.init("p", name) as run:
            for step in range(3):
                log_answers(run, step)


@live
def test_a_key_is_one_table_that_a_link_reopens(visit):
    log_runs()
    page = visit("p", "tables")
    answers, count = column(page, "Logged table", 4), page.get_by_role("main").get_by_role("status")
    headers = ["run", "step", "prompt", "answer", "reward", "7"]
    expect(page.get_by_role("columnheader")).to_have_text(headers)
    expect(count).to_have_text("180 rows")
    expect(column(page, "Logged table", 2)).to_have_text(["2"] * 50)
    expect(column(page, "Logged table", 6).first).to_have_text("assistant<b>Hi</b>")
    page.get_by_role("button", name="Next").click()
    expect(column(page, "Logged table", 2)).to_have_text(["2"] * 10 + ["1"] * 40)
    page.get_by_label("Filter", exact=True).fill("rewrd>0.3")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'reward'?")
    page.get_by_label("Filter", exact=True).fill("reward>0.3")
    page.get_by_label("Search", exact=True).fill("BB SAYS")
    page.get_by_role("button", name="reward").click()
    page.get_by_role("button", name="reward").click()
    page.reload()
    expect(count).to_have_text("4 of 180 rows")
    expect(answers.first).to_have_text("bb says 2-29")
    expect(page.locator("mark")).to_have_text(["bb says"] * 4)
    with stepwell.init("p", "bb", resume="must") as run:
        log_answers(run, 3)
        expect(count).to_have_text("9 of 210 rows")
        expect(answers.first).to_have_text("bb says 3-29")


@live
def test_answers_to_one_prompt_stand_side_by_side(visit):
    log_runs()
    page = visit("p", "tables")
    page.get_by_label("Align by").select_option("prompt")
    first = page.get_by_role("table", name="Aligned rows").locator("tbody").first
    expect(first.locator("th")).to_have_text("prompt 0")
    expect(first.locator("td")).to_contain_text(["a says 2-0", "bb says 2-0"])
    page.get_by_label("Steps").fill("0, 1")
    page.get_by_label("Sort by").select_option("reward")
    page.get_by_label("Filter", exact=True).fill("reward<0.1")
    page.reload()
    said = ["a says 0-9", "a says 1-9", "bb says 0-9", "bb says 1-9"]
    expect(first.locator("td")).to_contain_text(said)
    expect(first.locator(".unmatched")).to_contain_text(said[1::2])
    expect(page.get_by_role("main").get_by_role("status")).to_have_text("10 of 30 values")

    page = visit("p", "sql")
    page.get_by_role("button", name="Logged table").click()
    expect(column(page, "Result", 5).first).to_have_text("a says 0-0")


def test_traces_are_chosen_by_metadata_or_the_page_says_why_not(visit, mode):
    with stepwell.init("p") as run:
        for n in range(5):
            said = [{"role": "user", "content": f"ask {n}"}]
            run.log({"chat": stepwell.Trace(said, {"reward": n * 3 % 5})})
    page = visit("p", "traces", having="reward>1", rank="-reward")
    if mode != "live":
        expect(page.get_by_role("alert")).to_contain_text("An export cannot filter or sort")
        return
    expect(page.locator(".trace b")).to_have_text(["ask 3", "ask 1", "ask 4"])
    expect(page.locator(".trace .about").first).to_contain_text("reward 4")
    page.get_by_role("button", name="Highest first").click()
    page.get_by_label("Filter by metadata").fill("reward<2")
    expect(page.locator(".trace b")).to_have_text(["ask 0", "ask 2"])
