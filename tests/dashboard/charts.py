"""Finds a chart, and reads it as a user can."""

import csv
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from playwright.sync_api import expect

import stepwell


def log_run(name, rows, with_steps=False, **options):
    """`rows` is a list, a dict by step, or `with_steps` a list of pairs."""
    pairs = rows.items() if isinstance(rows, dict) else rows if with_steps else enumerate(rows)
    with stepwell.init("p", name, auto_log_cpu=False, auto_log_gpu=False, **options) as run:
        for step, row in pairs:
            run.log(row, step)
        return run.id


def go(page, **settings):
    """Changes some settings in the address."""
    place, _, query = page.url.partition("?")
    page.goto(f"{place}?{urlencode(dict(parse_qsl(query)) | settings)}")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def plot(page, title):
    return card(page, title).get_by_role("application")


def says(page, title, pattern):
    """Waits until the chart's description for screen readers matches."""
    expect(plot(page, title)).to_have_attribute("aria-label", re.compile(pattern))


def limits(page, title):
    """The ends of the x axis and of the y axis."""
    label = plot(page, title).get_attribute("aria-label").replace(",", "")
    return [tuple(map(float, ends)) for ends in re.findall(r"(\S+) to ([^;]+)", label)]


def point_at(page, title, x, y=0.5):
    """In shares of the axes."""
    box = card(page, title).locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"])
    return page.locator(".readout")


class Line(NamedTuple):
    name: str
    step: int
    value: float
    band: list[float]


def read_lines(page):
    """The lines of the readout, each with the step that a reader would take it to be of."""
    header, rows = page.locator(".readout").evaluate(
        """async (box) => {
            await new Promise(requestAnimationFrame);
            const text = (row, part) => [...row.querySelectorAll(part)].map((e) => e.textContent);
            const parts = (row) => ["span", "small", "b"].map((part) => text(row, part).join(" "));
            return [text(box, "header b")[0], [...box.querySelectorAll("p:has(b)")].map(parts)];
        }"""
    )
    for name, notes, value in ([part.replace(",", "") for part in row] for row in rows):
        step = re.search(r"at step (\d+)", notes)
        band = re.findall(r"(\S+) to (\S+)", notes)
        edges = [float(edge) for pair in band for edge in pair]
        yield Line(name, int(step[1] if step else header.replace(",", "")), float(value), edges)


def drag(page, title, start, end):
    point_at(page, title, start)
    page.mouse.down()
    point_at(page, title, (start + end) / 2)
    point_at(page, title, end)
    page.mouse.up()


def press(page, title, button):
    card(page, title).hover()
    card(page, title).get_by_role("button", name=button).click()


def saved(page, title, button):
    with page.expect_download() as download:
        press(page, title, button)
    return download.value.path()


def saved_rows(page, title):
    with open(saved(page, title, "Save as CSV"), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def inked(page, title, colour):
    """The shares of the canvas's width and height at which a pixel has about that colour."""
    return (
        card(page, title)
        .locator(".frame canvas")
        .evaluate(
            """(canvas, wanted) => {
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            const found = [];
            for (let at = 0; at < width * height; at++) {
                const near = wanted.every((part, i) => Math.abs(data[4 * at + i] - part) < 25);
                const spot = [(at % width) / width, 1 - at / width / height];
                if (near && data[4 * at + 3] > 60) found.push(spot);
            }
            return found;
        }""",
            colour,
        )
    )
