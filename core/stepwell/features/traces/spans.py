"""Adds up a trace's spans. Users write spans freely, so a field that makes no sense is skipped."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

Fields = dict[str, Any]


def summarize(spans: Any, metadata: Any) -> Fields:
    """What the spans do not say is taken from the trace's metadata."""
    spans = list(map(_as_dict, spans)) if type(spans) is list else []
    metadata = _as_dict(metadata)
    costs = _numbers(spans, "cost_usd")
    tokens = _tokens(span.get("usage") for span in spans)
    if not any(tokens.values()):
        tokens = _tokens([metadata.get("usage", metadata)])
    counted = any(tokens.values())
    return {
        "duration_ms": _duration(spans, metadata),
        "cost_usd": sum(costs) if costs else metadata.get("cost_usd"),
        **{name: sum(map(int, counts)) if counted else None for name, counts in tokens.items()},
        "status": _status(spans, metadata),
        "span_count": len(spans),
    }


def _tokens(usages: Iterable[Any]) -> dict[str, list[float]]:
    counts = list(map(_as_dict, usages))
    return {name: _numbers(counts, name) for name in ("input_tokens", "output_tokens")}


def _duration(spans: list[Fields], metadata: Fields) -> Any:
    starts, ends = _times(spans, "start_time"), _times(spans, "end_time")
    if starts and ends:
        return max((max(ends) - min(starts)).total_seconds() * 1000, 0.0)
    stated = metadata.get("duration_ms", metadata.get("latency_ms"))
    return max(_numbers(spans, "duration_ms"), default=stated)


def _status(spans: list[Fields], metadata: Fields) -> Any:
    statuses = {str(span.get("status")).lower() for span in spans}
    if statuses & {"error", "failed"} or any(span.get("error") for span in spans):
        return "error"
    return metadata.get("status") or ("success" if statuses == {"success"} else None)


def _as_dict(value: Any) -> Fields:
    return value if type(value) is dict else {}


def _numbers(records: Iterable[Fields], name: str) -> list[float]:
    numbers = []
    for record in records:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            numbers.append(float(record[name]))
    return list(filter(math.isfinite, numbers))


def _times(spans: Iterable[Fields], name: str) -> list[datetime]:
    """From ISO text, which is UTC unless it says otherwise, or from Unix seconds."""
    times = []
    for value in (span.get(name) for span in spans):
        with suppress(TypeError, ValueError, OverflowError, OSError):
            if type(value) is str:
                time = datetime.fromisoformat(value)
                times.append(time if time.tzinfo else time.replace(tzinfo=UTC))
            elif value is not None:
                times.append(datetime.fromtimestamp(value, UTC))
    return times
