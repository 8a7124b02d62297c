"""What the pages show of a random project is what `Project` answers."""

import math
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.tables import column

pytestmark = pytest.mark.parametrize("mode", ["live", "html"])
RUNS = 56  # more than a table shows at first


@pytest.fixture
def rng(mode):
    return random.Random(mode)


def log_runs(rng):
    for number in range(RUNS):
        config = {"lr": rng.choice([0.1, 0.01, "1e-2", 0.003, 1e-4, 0.5]), "seed": number}
        with stepwell.init("p", f"run {number}", config, save_code=False) as run:
            if number == 9:  # earlier runs are ranked by it too
                run.define_metric("val/score", goal="max", summary="mean")
                run.define_metric("val/acc", summary="max")
            for _ in range(rng.randint(1, 4)):
                row = {key: round(rng.random(), 1) for key in ("loss", "val/acc", "val/score")}
                row = {key: math.nan if rng.random() < 0.03 else x for key, x in row.items()}
                run.log({key: x for key, x in row.items() if rng.random() < 0.9})
            if rng.random() < 0.2:
                run.summary[rng.choice(["val/acc", "val/score"])] = rng.random()
            if rng.random() < 0.2:
                run.summary["test/acc"] = rng.random()


def titles(cells):
    """The exact numbers, which a cell tells when it is pointed at."""
    found = cells.evaluate_all("all => all.map(cell => cell.querySelector('[title]')?.title)")
    return [text and float(text.split(",")[0]) for text in found]


def test_rankings_are_those_of_top(visit, rng):
    log_runs(rng)
    project = stepwell.Project("p")
    page = visit("p", "runs")
    page.get_by_role("button", name="Show more").click()
    start = page.url
    for metric in ("val/acc", "val/score", "loss", "test/acc"):
        page.goto(f"{start}&metrics={metric}")
        for which in (None, "last", "best", "min"):
            page.get_by_label("Value").select_option(which or "declared")
            top = project.top(metric, value=which)
            expect(column(page, "Runs", 1)).to_have_text([each.runs[0].name for each in top])
            values = [each.value for each in top if each.rank]
            cells = page.locator(f"tbody tr:nth-child(-n+{len(values)}) td:nth-child(3)")
            assert titles(cells) == pytest.approx(values, rel=1e-12)

    page.goto(f"{start}&metrics=val/score")
    page.get_by_label("Value").select_option("best")
    page.get_by_label("Group by").select_option(label="lr")
    groups = project.top("val/score", value="best", group_by="lr")
    expect(column(page, "Groups", 1)).to_have_count(5)
    means = pytest.approx([each.value for each in groups], nan_ok=True)
    assert titles(column(page, "Groups", 3)) == means
    column(page, "Groups", 1).first.get_by_role("button").click()
    label = column(page, "Groups", 1).first.text_content()
    members = project.runs(config={"lr": label.removeprefix("lr = ")})
    ranked = project.top("val/score", members, value="best")
    expect(column(page, "Runs", 1)).to_have_text([each.runs[0].name for each in ranked])

    page.goto(page.url.replace("#/runs", "#/sweep") + "&metric=val/acc")
    leaders = [each.runs[0].name for each in project.top("val/acc", value="best")[:20]]
    expect(column(page, "Runs of the sweep", 1)).to_have_text(leaders)


def test_a_table_is_sorted_and_filtered_as_it_reads(visit, rng):
    Path("dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    names = ["true class", "2", "0", "id", "input"]
    large = 1234567890123456789
    rows = [
        [rng.choice(["cat", "dog", "svg"]), rng.uniform(-9, 9), rng.random(), large + n, None]
        for n in rng.sample(range(5000), 5000)
    ]
    for row in rows[:30]:
        row[4] = stepwell.Image("dot.svg", caption="a dot")
    rows[7][1], rows[8][1], rows[9][1], rows[10][2] = math.inf, -math.inf, math.nan, 0.123456789
    with stepwell.init("p") as run:
        run.log({"eval": {"errors": stepwell.Table(names, rows)}})
    page = visit("p", "tables", stepwise=1)
    ids, count = column(page, "Logged table", 4), page.get_by_role("status")
    expect(page.get_by_role("columnheader")).to_have_text(names)
    numbers = sorted((row for row in rows if not math.isnan(row[1])), key=lambda row: row[1])
    for name, expected in [
        ("2", numbers),
        ("2", numbers[::-1]),
        ("id", sorted(rows, key=lambda row: row[3])),
    ]:
        page.get_by_role("button", name=name, exact=True).click()
        expect(ids).to_have_text([str(row[3]) for row in expected[:50]])
    labelled = sum(row[0] == "svg" for row in rows)
    for search, found in {"SVG": labelled, "a dot": 30, large + 4999: 1, "trackio": 0}.items():
        page.get_by_label("Filter rows").fill(str(search))
        expect(count).to_have_text(f"{found:,} of 5,000 rows")
    page.get_by_label("Filter rows").fill("0.1234568")
    expect(ids).to_have_text([str(rows[10][3])])


# The names of the two nodes that each arrow touches.
ARROWS = """box => {
  const [svg, nodes] = [box.querySelector("svg"), [...box.querySelectorAll(".node")]];
  const { left: across, top: down } = svg.getBoundingClientRect();
  const nameAt = ({ x, y }) => nodes.find((node) => {
    const { left, right, top, bottom } = node.getBoundingClientRect();
    return x + across > left - 7 && x + across < right + 7 && y + down > top && y + down < bottom;
  })?.textContent;
  return [...svg.children].map((path) =>
    [0, path.getTotalLength()].map((length) => nameAt(path.getPointAtLength(length))));
}"""


def test_lineage_has_every_link(visit, rng):
    made = []
    for number in range(7):
        with stepwell.init("p", f"job {number}") as run:
            for spec in {*made[-1:], *rng.sample(made, min(len(made), 2))}:
                run.use_artifact(spec)
            Path("file").write_text(str(number))
            facts = {"id": 1234567890123456789, "scores": [0.5, math.nan]}
            artifact = stepwell.Artifact("part", "data", f"number {number}", facts)
            artifact.add_file("file")
            run.log_artifact(artifact)
            made.append(f"part:v{number}")
    page = visit("p", "artifacts")
    for number in (6, 0, 3):
        page.get_by_role("navigation", name="Artifacts").get_by_label(made[number]).click()
        expect(page.locator("main header p")).to_have_text(f"number {number}")
        while (more := page.get_by_role("button", name="Show more")).count():
            more.click()
        lineage = stepwell.Project("p").lineage(made[number])
        ends = {"input": ("artifact", "run"), "output": ("run", "artifact")}
        links = [*lineage["upstream"], *lineage["downstream"]]
        expected = {tuple(link[end] for end in ends[link["direction"]]) for link in links}
        drawn = set(map(tuple, page.locator(".lineage").evaluate(ARROWS)))
        assert drawn == expected if number in (0, 6) else drawn >= expected
    expect(page.locator(".facts").last).to_contain_text("1234567890123456789")
    expect(page.locator(".facts").last).to_contain_text("NaN")
