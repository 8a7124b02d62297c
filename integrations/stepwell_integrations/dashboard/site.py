"""The dashboard in exports: a page beside the static layout's files, or one that holds them."""

import io
from collections.abc import Mapping
from pathlib import Path

import stepwell
from stepwell_integrations.dashboard import active_content, documents, page, plotly

PAGE = "index.html"
ORIGINAL = ".txt"  # added to the name of markup, so that a host serves it as text
_MAILED_BYTES = 15 << 20  # base64 makes it 20 MB, which most mail servers take
_MAX_ANSWER_BYTES = 300 << 20  # a browser holds no string over 512 MB
_ANSWERS = "dashboard/answers.bin"
_CONTENTS = "dashboard/contents.json"


def site_files(snapshot: stepwell.ProjectSnapshot, scratch: Path) -> dict[str, Path | bytes]:
    """Make the page and what it reads. The large file is written into `scratch`."""
    from stepwell_integrations.dashboard.answers import write_answers

    if not page.is_built():
        stepwell.notify("The export has no page: Stepwell was installed without the dashboard.")
        return {}
    (path := scratch / _ANSWERS).parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        contents = write_answers(snapshot, file)
    return {_ANSWERS: path, _CONTENTS: contents, PAGE: page.page("static")}


def made_safe(copies: Mapping[str, Path]) -> dict[str, Path | bytes]:
    """Markup moves to a name that ends in `.txt`, and a safe view of it takes its place."""
    safe: dict[str, Path | bytes] = {}
    disguised = []  # only their content tells that they moved
    for name, path in copies.items():
        if not (active_content.is_active(name) or active_content.could_pass_as_page(name, path)):
            safe[name] = path
            continue
        safe[name + ORIGINAL] = path
        if not active_content.is_active(name):
            disguised.append(name)
            continue
        if view := active_content.wrapped(name, path.read_bytes()):
            safe[name] = view
            if plotly.is_needed_by(view) and (script := plotly.installed_script()):
                safe[plotly.EXPORTED_AS] = script
    return safe | {"dashboard/moved.json": documents.encode(disguised)}


def single_page(snapshot: stepwell.ProjectSnapshot, copies: Mapping[str, Path]) -> bytes:
    """Holds every answer, and as many of the other files as suit a mail, smallest first."""
    from stepwell_integrations.dashboard.answers import write_answers

    contents = write_answers(snapshot, answers := io.BytesIO())
    if answers.tell() > _MAX_ANSWER_BYTES:
        raise stepwell.UsageError(
            f"The data takes {answers.tell() >> 20} MB, too much for one page. "
            "Choose runs or keys, or use --format static."
        )
    room, kept = _MAILED_BYTES, {}
    for name, path in sorted(copies.items(), key=lambda item: item[1].stat().st_size):
        if (room := room - path.stat().st_size * (1 + active_content.is_active(name))) >= 0:
            kept[name] = path
    if left := len(copies) - len(kept):
        stepwell.notify(
            f"Left out the {left:,} largest media and artifact file(s), to keep those under "
            f"{_MAILED_BYTES >> 20} MB. --format static holds them all."
        )
    files = {n: f.read_bytes() if isinstance(f, Path) else f for n, f in made_safe(kept).items()}
    return page.page("embedded", files | {_ANSWERS: answers.getvalue(), _CONTENTS: contents})
