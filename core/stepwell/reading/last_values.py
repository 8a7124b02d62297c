"""The rule on "last": the latest thing that the user did, by `log()` or on `run.summary`."""

from typing import Any

from stepwell.kernel.records.decoding import leaves
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.summaries import RunSummary, Stamp

_WRITER = slice(17)  # of a log id: 16 hex digits and a hyphen


def last_value(run: StoredRun, summary: RunSummary, key: str) -> Any:
    """Return a key's last value, or None. A nested value is under `a/b`."""
    if key in (chosen := standing_summary(run, summary)):
        return chosen[key]
    return stats.last if (stats := summary.stats(key)) else None


def standing_summary(run: StoredRun, summary: RunSummary) -> dict[str, Any]:
    """Return what was set on `run.summary`, flat, less what has been logged again since."""
    standing: dict[str, Any] = {}
    if not run.chosen_summary:
        return standing
    for key, value in leaves(run.chosen_summary):
        chosen = summary_stamp(run, key)
        logged = chosen and summary.stamp(key)
        if not (chosen and logged and _is_later(logged, chosen)):
            standing[key] = value
    return standing


def summary_stamp(run: StoredRun, address: str) -> Stamp | None:
    """Tell when a value was set on `run.summary`."""
    while address not in run.chosen_summary and "/" in address:
        address = address.rpartition("/")[0]
    return run.summary_stamps.get(address)


def _is_later(one: Stamp, other: Stamp) -> bool:
    """Within one writer the sequence decides, since a clock can be set back."""
    if one[1] and one[1][_WRITER] == other[1][_WRITER]:
        return one[1] > other[1]
    return tuple(one) > tuple(other)
