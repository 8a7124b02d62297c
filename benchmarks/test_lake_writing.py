import sys
from functools import partial
from statistics import median

import pytest


@pytest.fixture
def fresh(workload, scratch):
    def run(*arguments):
        with scratch() as environment:
            script = "lake_writing_workloads.py"
            return workload(environment, *arguments, python=sys.executable, script=script)

    return run


@pytest.mark.parametrize("lake", ["s3", "folder"])
def test_writers_into_a_lake(compare, report, fresh, short, lake):
    if short and lake == "s3":
        pytest.skip("only in the full benchmark")
    writers, count = (2, 4000) if short else (32, 30_000)
    results = {lake: [], "server": []}

    def rate(kind):
        results[kind].append(result := fresh("send", kind, writers, count))
        assert result["values"] == writers * count * 10
        return result["rate"]

    label = f"{writers} writers into a lake ({lake}), beside the team server"
    compare(label, partial(rate, lake), partial(rate, "server"), unit="values/s", rate=True, must=2)
    for what, field in (("in all", "cpu"), ("in the store or server", "central")):
        ours, peers = (median(each[field] * 1e9 for each in rounds) for rounds in results.values())
        ratio = f"{peers / ours:.1f}x" if ours else ""
        report(f"  CPU per value, {what}", f"{ours:,.0f} ns", f"{peers:,.0f} ns", ratio, "", "")


def test_requests_per_run_hour(report, fresh, short):
    if short:
        pytest.skip("only in the full benchmark")
    found = fresh("requests", 180)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(found["live"].items()))
    assert found["live"]["PUT"] >= 3 * 180
    report("Requests per run-hour", kinds, "", "", "", "")
    report("  Bytes sent in that hour", f"{found['bytes']:,}", "", "", "", "")
    report("  Requests as it ends", str(found["end"]), "", "", "", "")
