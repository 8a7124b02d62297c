"""Queries on a lake of 10,000 runs. To time Spark too, run this with scripts/spark-cluster."""

import os
import sys
from functools import partial

MOST_BYTES = 12


def test_queries_over_a_whole_lake(workload, scratch, report, short):
    runs = 40 if short else 10_000
    engines = {"duckdb": None}
    if master := os.environ.get("SPARK_MASTER"):
        engines["spark"] = master
    with scratch() as environment:
        call = partial(workload, environment, python=sys.executable, script="lake_workloads.py")
        place = f"{environment['TRACKIO_DIR']}/lake"
        lake = call("build", place, runs)
        each = lake["bytes"] / lake["values"]
        verdict = "" if short else "met" if each <= MOST_BYTES else "MISSED"
        label = f"Lake of {runs:,} runs and {lake['values']:,} values"
        report(label, f"{each:.1f} bytes a value", "", "", f"{MOST_BYTES} bytes", verdict)
        for engine, master in engines.items():
            for name in ("leaderboard", "every value"):
                cost = call("ask", place, runs, name, engine, master)
                # Spark's executors read the files, in other processes.
                read = "" if master else f", {cost['read'] / 1e6:,.0f} MB read"
                report(f"Lake, {name}, {engine}", f"{cost['seconds']:.1f} s{read}", "", "", "", "")
