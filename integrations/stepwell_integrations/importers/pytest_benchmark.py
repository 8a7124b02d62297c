"""pytest-benchmark's JSON, as one run for each commit."""

import re
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.documents import read_document

_STATISTICS = ("min", "max", "mean", "median", "stddev", "iqr", "ops", "rounds")
_MACHINE = ("node", "machine", "system", "python_implementation", "python_version")


def read(source: Path, intake: stepwell.Intake, name: str | None = None) -> None:
    for file in finding.chosen_files("pytest-benchmark", source):
        report = read_document(file, "benchmarks", "pytest-benchmark")
        try:
            _add_report(report, intake, name)
        except (KeyError, TypeError, AttributeError) as error:
            fault = stepwell.describe_error(error)
            raise stepwell.UsageError(
                f"{file} is not as pytest-benchmark writes it: {fault}"
            ) from None


def _add_report(report: dict[str, Any], intake: stepwell.Intake, name: str | None) -> None:
    commit, machine = report.get("commit_info") or {}, report.get("machine_info") or {}
    time, values = report["datetime"], _values(report["benchmarks"])
    if re.fullmatch(r"[0-9a-f]{12,64}", str(commit.get("id"))):
        # Uncommitted changes must not pass for the commit, which may be the baseline.
        ending = "-dirty" * bool(commit.get("dirty"))
        run_id, label = commit["id"] + ending, commit["id"][:7] + ending
    else:
        run_id, label = intake.stable_id("pytest-benchmark", time), str(time)[:19]
    config = {
        "commit": {key: commit.get(key) for key in ("id", "branch", "time", "dirty")},
        "machine": {key: machine.get(key) for key in _MACHINE},
        "cpu": (machine.get("cpu") or {}).get("brand_raw"),
    }
    with intake.run(run_id, name or label, config=config, group=commit.get("branch")) as run:
        run.add_rows([0], [time], [values], [intake.stable_id(run_id, time, sorted(values))])


def _values(benchmarks: list[dict[str, Any]]) -> dict[str, Any]:
    values = {}
    for benchmark in benchmarks:
        measured = {key: benchmark["stats"].get(key) for key in _STATISTICS}
        for key, value in {**(benchmark.get("extra_info") or {}), **measured}.items():
            if value is not None:
                values[f"{benchmark['fullname']}/{key}"] = value
    return values
