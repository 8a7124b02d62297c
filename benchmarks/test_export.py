import shutil
from pathlib import Path

import pytest

MEMORY_LIMIT = 400


def first_export(workload, environment, tracker, count):
    shutil.rmtree(Path(environment["TRACKIO_DIR"], "cache"), ignore_errors=True)
    result = workload(environment, "export", tracker)
    assert result["rows"] == count
    return result


@pytest.mark.parametrize(
    ("irregular", "kind", "must", "aim"),
    [(False, "10 floats", 8, 12), (True, "NaNs and sparse keys", 6, 10)],
)
def test_first_export(compare, workload, scratch, short, irregular, kind, must, aim):
    count = 20_000 if short else 1_000_000
    with scratch() as environment:
        workload(environment, "write", "stepwell", count, 10, irregular)  # both export this file
        compare(
            f"First export, {count:,} rows, {kind}",
            lambda: first_export(workload, environment, "stepwell", count)["seconds"],
            lambda: first_export(workload, environment, "trackio", count)["seconds"],
            unit="s",
            must=must,
            aim=aim,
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
