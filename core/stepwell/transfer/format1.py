"""Reads the file of an import that was cut short in format 1."""

from collections.abc import Iterator
from typing import Any

from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.stream import ALERTS, SYSTEM_METRICS, Records
from stepwell.kernel.state.registry import NO_RUN
from stepwell.kernel.state.sections import CONFIG, LABELS, SUMMARY, TAGS
from stepwell.transfer import descriptions
from stepwell.transfer.delivery import Addressee, Item


def upgrade_import(kind: str, content: Any) -> Iterator[Item]:
    """The items for one line of an import that was cut short."""
    if kind == "run":
        yield from _run(content)
    elif kind == "artifact":
        yield Addressee(NO_RUN)
        yield Records.one("artifact_versions", content)
    elif kind == "record":
        yield Records("artifact", [content[2]], [0], [content[0]], [content[1]])
    elif kind == "metrics":
        yield Records(kind, content[0], content[2], content[1], content[3])
    elif kind == SYSTEM_METRICS:
        yield Records(kind, content[0], [0] * len(content[0]), content[1], content[2])
    else:
        for log_id, time, step, *rest in zip(*content, strict=True):
            if kind == ALERTS:
                level, text, title = rest
                payload = {"title": title, "text": text, "level": level, "step": step}
            else:
                parts = zip(("messages", "metadata", "spans"), rest[3:6], strict=True)
                payload = {name: parse(text) for name, text in parts}
                payload |= dict(zip(("log_id", "key", "index"), rest, strict=False))
            yield Records(kind, [log_id], [step if kind != ALERTS else 0], [time], [dump(payload)])


def _run(run: Any) -> Iterator[Item]:
    values = {name: parse(run[name] or "{}") for name in (CONFIG, SUMMARY)}
    values[LABELS] = {name: run[name] for name in ("group", "parent_id") if run[name]}
    values[TAGS] = dict.fromkeys(run["tags"], True)
    found: Any = [{**a, "provenance": parse(a["provenance"])} for a in run["attempts"]]
    ids = [attempt["id"] for attempt in found]
    yield Addressee(run["id"], run["name"], run["created_at"], ids, run["restore"], run["replace"])
    yield from descriptions.Description(values, attempts=found, replace=run["replace"]).records()
