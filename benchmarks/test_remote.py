import statistics
from functools import partial

import pytest


@pytest.fixture
def fresh(workload, scratch):
    def run(*arguments):
        with scratch() as environment:
            return workload(environment, *arguments, script="remote_workloads.py")

    return run


@pytest.mark.parametrize("watched", [False, True], ids=["alone", "watched"])
@pytest.mark.parametrize(("clients", "count"), [(1, 400_000), (16, 25_000)])
def test_clients_into_one_server(compare, report, fresh, short, clients, count, watched):
    if short and not (watched and clients > 1):
        pytest.skip("only in the full benchmark")
    clients, count = (3, 4000) if short else (clients, count)
    waits = {"stepwell": [], "trackio": []}

    def rate(tracker):
        result = fresh("send", tracker, clients, count, watched)
        assert tracker != "stepwell" or result["stored"] == clients * count
        waits[tracker] += result["waits"]
        return result["rate"]

    label = f"{clients} client(s) into one server, {count:,} rows each"
    label += ", dashboard open" * watched
    rates = partial(rate, "stepwell"), partial(rate, "trackio")
    compare(label, *rates, unit="rows/s", rate=True, must=5)
    for name, pick in (("median", statistics.median), ("worst", max)) if watched else ():
        ours, peers = (pick(each) * 1000 for each in waits.values())
        figures = (f"{ours:,.0f} ms", f"{peers:,.0f} ms", f"{peers / ours:.1f}x")
        report(f"  Meanwhile, all charts: {name}", *figures, "", "")


@pytest.mark.parametrize(
    ("measure", "unit", "rounds"), [("log_latency", "µs", 5), ("start_up", "ms", 11)]
)
def test_a_server_slows_nothing(compare, fresh, short, measure, unit, rounds):
    if short:
        pytest.skip("only in the full benchmark")
    what = {"log_latency": "log() median", "start_up": "Import, init and first log()"}[measure]
    costs = partial(fresh, measure, True), partial(fresh, measure, False)
    compare(f"{what} with a server, beside none", *costs, unit=unit, must=0.9, rounds=rounds)
