"""The traces and alerts pages."""

import json

import pytest
from playwright.sync_api import expect

import stepwell


def chat(question, answer="Yes.", **parts):
    said = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return stepwell.Trace(said, **parts)


def test_traces_are_paged_searched_and_opened(visit):
    spans = [
        {"id": "a", "name": "agent", "start_time": 10, "end_time": 12},
        {"parent_id": "a", "name": "tool", "start_time": 11, "end_time": 11.5, "error": "timeout"},
    ]
    with stepwell.init("p", "first") as run:
        parts = [{"type": "text", "text": "It is (50%) Zürich."}]
        run.log({"chat": chat("Where?", parts, metadata={"model": "small"}, spans=spans)})
    with stepwell.init("p", "second") as run:
        for number in range(31):
            run.log({"chat": chat(f"Question {number}")})
        run.log(
            {"odd": stepwell.Trace([{"content": {"a": 1}}, {}], spans=[{"id": 1, "parent_id": 1}])}
        )
    page = visit("p", "traces")
    titles = page.locator(".trace > button b")
    expect(page.get_by_role("status")).to_have_text("1 to 30 of 33")
    titles.first.click()
    expect(page.locator(".messages")).to_contain_text('"a": 1')
    page.get_by_role("button", name="Older").click()
    expect(titles).to_have_text(["Question 1", "Question 0", "Where?"])

    page.get_by_label("Search traces").fill("(50%) ZÜR")
    expect(titles).to_have_text(["Where?"])
    expect(page.locator(".about")).to_contain_text("model small · chat")
    page.get_by_role("button", name="Where?").press("Enter")
    page.reload()
    expect(page.locator(".messages mark")).to_have_text("(50%) Zür")
    expect(page.locator(".spans summary")).to_have_text(["agent2s", "tool (failed)500ms"])
    expect(page.locator(".failed .bar > span")).to_have_attribute(
        "style", "margin-left: 50%; width: 25%;"
    )
    expect(page.locator(".facts")).to_contain_text("metadata/modelsmall")
    page.get_by_label("Run", exact=True).select_option(label="second")
    expect(page.get_by_text("No trace matches")).to_be_visible()


@pytest.mark.parametrize("mode", ["live", "html"])
def test_a_linked_trace_opens_with_what_python_makes_of_it(visit):
    facts = {"status": "error", "cost_usd": 0.25, "usage": {"input_tokens": 14, "output_tokens": 2}}
    call = {"role": "assistant", "arguments": json.dumps({"city": "ZÜRICH 😀"})}
    with stepwell.init("p", "a") as run:
        run.log({"old": stepwell.Trace([call], facts)}, step=5)
    with stepwell.init("p", id=run.id, resume="must", from_step=5) as run:
        for number in range(31):
            run.log({"chat": chat(f"Question {number}")})
    [old] = stepwell.Project("p").traces(search="zürich 😀")
    assert [each["id"] for each in stepwell.Project("p").traces() if each["hidden"]] == [old["id"]]
    page = visit("p", "traces", trace=old["id"])
    about = "aerror abandoned old · step 5 · 14 → 2 tokens · $0.25"
    expect(page.locator(".linked .about")).to_have_text(about)
    page.get_by_label("Search traces").fill("zür")
    expect(page.locator(".trace")).to_have_count(1)
    expect(page.locator(".messages mark")).to_have_text("ZÜR")


def test_alerts_are_listed_newest_first_and_filtered(visit):
    with stepwell.init("p", "a") as run:
        run.alert("Disk is full", "No room left", "error")
        run.alert("Halfway", level="info")
    page = visit("p", "alerts")
    titles = page.locator(".alerts h3")
    expect(titles).to_have_text(["Halfway", "Disk is full"])
    page.get_by_label("Level").select_option("error")
    expect(titles).to_have_text(["Disk is full"])
    page.get_by_label("Level").select_option("")
    page.get_by_label("Search alerts").fill("ROOM")
    expect(titles).to_have_text(["Disk is full"])
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".run-page .alerts li")).to_have_count(2)
