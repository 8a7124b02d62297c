import shutil
from pathlib import Path

import pytest

MEMORY_LIMIT = 400


def first_export(workload, environment, tracker, count):
    shutil.rmtree(Path(environment["TRACKIO_DIR"], "cache"), ignore_errors=True)
    result = workload(environment, "export", tracker)
    assert result["rows"] == count
    return result


@pytest.mark.parametrize(("kind", "width", "must"), [("10 floats", 10, 8), ("mixed", 12, 10)])
def test_first_export(compare, workload, scratch, short, kind, width, must):
    count = 20_000 if short else 1_000_000
    with scratch() as environment:
        workload(environment, "write", "stepwell", count, width, kind == "mixed")  # for both
        compare(
            f"First export, {count:,} rows, {kind}",
            lambda: first_export(workload, environment, "stepwell", count)["seconds"],
            lambda: first_export(workload, environment, "trackio", count)["seconds"],
            unit="s",
            must=must,
        )


@pytest.mark.parametrize("count", [1_000_000, 10_000_000])
def test_peak_memory(report, workload, scratch, short, count):
    count //= 100 if short else 1
    with scratch() as environment:
        peaks = {"logging": workload(environment, "write", "stepwell", count, 10)["memory"]}
        peaks["exporting"] = first_export(workload, environment, "stepwell", count)["memory"]
    for activity, peak in peaks.items():
        verdict = "" if short else "met" if peak < MEMORY_LIMIT else "MISSED"
        target = f"{MEMORY_LIMIT} MB (aim 250 MB)"
        report(f"Peak memory, {activity} {count:,} rows", f"{peak:.0f} MB", "", "", target, verdict)
