"""Some of a run's histograms, for a heat map."""

import json
from typing import Any

import stepwell


def histograms(
    project: stepwell.Project, run: str, key: str, steps: list[float] | None, most: int | None
) -> list[dict[str, Any]]:
    """Evenly chosen among those from the first of `steps` to the last."""
    fields = {f"{key}/bins": "edges", f"{key}/values": "counts"}
    [curves] = project.curves([run], fields, most, (steps[0], steps[1]) if steps else None).values()
    rows: dict[tuple[int, Any], dict[str, Any]] = {}
    for name, series in curves.series.items():
        for point in series.to_pylist():
            row = rows.setdefault((point["step"], point["timestamp"]), {"step": point["step"]})
            value = point["value"]
            row[fields[name]] = json.loads(value) if isinstance(value, str) else value
    return [row for row in rows.values() if all(type(row.get(f)) is list for f in fields.values())]
