"""Runs the manual's examples, and keeps its reference pages true to the code."""

import os
import re
import sys
from pathlib import Path

import click
import pytest

import stepwell
from stepwell.cli.root import root
from tests.programs import python, sql

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """The page's `python` blocks, and the `stepwell` commands of its `sh` blocks, as a script."""
    parts = []
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            parts.append(code)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("stepwell "):
                    command = ["bash", "-o", "pipefail", "-c", line]
                    parts.append(f"__import__('subprocess').run({command!r}, check=True)\n")
    return "".join(parts)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    python(examples(page))


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def commands(group, path=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path}{name} ")
        else:
            yield path + name, command


def test_the_command_page_has_every_command():
    table = "".join(re.findall(r"^\|.*", read("cli.md"), re.MULTILINE))
    assert set(re.findall(r"`([a-z -]+)`", table)) == {words for words, _ in commands(root)}


def test_every_option_in_the_manual_exists():
    known = {
        name
        for _, command in commands(root)
        for option in command.get_params(click.Context(command))
        for name in option.opts + option.secondary_opts
    }
    other_programs = {"--short", "--token", "--write"}
    for page in set(PAGES) - {DOCS / "benchmarks.md"}:  # which is about scripts and peers
        prose = BLOCK.sub("", page.read_text())
        named = set(re.findall(r"(?<=[` ])--[a-z][a-z-]*", prose))
        assert named - known - other_programs == set(), page.name


def test_the_python_page_has_every_public_name():
    page = read("python.md")
    missing = [name for name in stepwell.__all__ if not re.search(rf"`{name}[`(]", page)]
    with stepwell.init("p") as run:
        owners = {"run": run, "project": stepwell.Project("p")}
    for prefix, owner in owners.items():
        public = {f"{prefix}.{name}" for name in dir(owner) if not name.startswith("_")}
        assert set(re.findall(rf"`({prefix}\.\w+)", page)) == public
    assert missing == []


def test_the_storage_page_has_every_table_column_and_index(folder):
    stepwell.init("p").finish()
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|([^|]*)\|$", read("storage.md"), re.MULTILINE)
    documented = {
        table: (re.findall(r"`(\w+)`", columns), set(re.findall(r"`(idx_\w+)`", indexes)))
        for table, columns, indexes in rows
    }

    def names(query, *arguments):
        return [name for (name,) in sql(folder / "p.db", f"SELECT name FROM {query}", *arguments)]

    assert documented == {
        table: (
            names("pragma_table_info(?)", table),
            set(names("pragma_index_list(?) WHERE origin = 'c'", table)),
        )
        for table in names("sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    }


def read(page):
    return (DOCS / page).read_text()
