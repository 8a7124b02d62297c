"""A trace: how it is given, how it leaves its row, and the text by which it is found."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stepwell.kernel.errors import UsageError

TRACE_TYPE = "trackio.trace"
_SEARCHED_SPAN_FIELDS = ("id", "name", "kind", "model", "status", "error", "metadata")

Fields = dict[str, Any]
Placed = tuple[str, int | None, Fields]  # a trace's key, its index in a list, and the trace


class Trace(dict[str, Any]):
    """An LLM conversation, with optional metadata and spans. Log it alone or in a list.

    It is the dict that travels inside its row until the row is committed, so `log()` needs no
    special case for it.
    """

    def __init__(
        self,
        messages: Iterable[Any],
        metadata: Mapping[str, Any] | None = None,
        spans: Iterable[Any] | None = None,
    ) -> None:
        if not isinstance(metadata, Mapping | None):
            raise UsageError(f"A trace's metadata is a dict, not {type(metadata).__name__}.")
        super().__init__(
            _type=TRACE_TYPE,
            messages=_dicts("messages", messages),
            metadata=dict(metadata or {}),
            spans=_dicts("spans", spans or ()),
        )

    messages = property(lambda self: self["messages"])
    metadata = property(lambda self: self["metadata"])
    spans = property(lambda self: self["spans"])


def _dicts(label: str, items: Iterable[Any]) -> list[Fields]:
    if isinstance(items, Iterable) and not isinstance(items, str | Mapping):
        # LLM clients return pydantic models.
        plain = [item.model_dump() if hasattr(item, "model_dump") else item for item in items]
        if all(isinstance(item, Mapping) for item in plain):
            return list(map(dict, plain))
    raise UsageError(f"A trace's {label} must be a list of dicts, one for each.")


def split_traces(row: Fields) -> tuple[Fields, list[Placed]]:
    """The row without its traces, and the traces."""
    rest: Fields = {}
    traces: list[Placed] = []
    for key, value in row.items():
        if _is_trace(value):
            traces.append((key, None, value))
        elif type(value) is list and any(map(_is_trace, value)):
            traces += [(key, index, item) for index, item in enumerate(value) if _is_trace(item)]
            if others := [item for item in value if not _is_trace(item)]:
                rest[key] = others
        else:
            rest[key] = value
    return rest, traces


def _is_trace(value: object) -> bool:
    return type(value) is dict and value.get("_type") == TRACE_TYPE


def search_text(trace_id: str, key: str, trace: Fields) -> str:
    spans = trace.get("spans")
    searched = [
        list(map(span.get, _SEARCHED_SPAN_FIELDS)) if type(span) is dict else span
        for span in (spans if type(spans) is list else ())
    ]
    words = " ".join(_words([trace.get("messages"), trace.get("metadata"), searched]))
    return folded(f"{trace_id} {key} {words}")


def folded(text: str) -> str:
    return text.lower().replace("\0", " ")  # SQLite's text functions stop at a NUL


def _words(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if type(value) is dict:
            yield from _words(value.values())
        elif type(value) is list:
            yield from _words(value)
        elif value is not None:
            yield str(value)
