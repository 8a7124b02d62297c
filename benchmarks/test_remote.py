from functools import partial
from statistics import median

import pytest


@pytest.fixture
def fresh(workload, scratch):
    def run(*arguments):
        with scratch() as environment:
            return workload(environment, *arguments, script="remote_workloads.py")

    return run


@pytest.mark.parametrize("watched", [False, True], ids=["alone", "watched"])
@pytest.mark.parametrize(("clients", "count"), [(1, 300_000), (16, 20_000)])
def test_clients_into_one_server(compare, report, fresh, short, clients, count, watched):
    if short and not (watched and clients > 1):
        pytest.skip("only in the full benchmark")
    clients, count = (3, 4000) if short else (clients, count)
    results = {"stepwell": [], "trackio": []}

    def rate(tracker):
        results[tracker].append(result := fresh("send", tracker, clients, count, watched))
        assert tracker != "stepwell" or result["stored"] == clients * count
        return result["rate"]

    def also(label, unit, measure):
        ours, peers = map(measure, results.values())
        figures = (f"{ours:,.0f} {unit}", f"{peers:,.0f} {unit}", f"{peers / ours:.1f}x")
        report(f"  {label}", *figures, "", "")

    def waits(rounds):
        return [wait * 1000 for each in rounds for wait in each["waits"]]

    label = f"{clients} client(s) into one server, {count:,} rows each"
    rates = partial(rate, "stepwell"), partial(rate, "trackio")
    compare(
        label + ", dashboard open" * watched,
        *rates,
        unit="rows/s",
        rate=True,
        must=5 if clients == 1 else 6,
    )
    also("CPU per row", "µs", lambda rounds: median(each["cpu"] * 1e6 for each in rounds))
    if watched:
        also("Drawing every curve, median", "ms", lambda rounds: median(waits(rounds)))
        also("Drawing every curve, worst", "ms", lambda rounds: max(waits(rounds)))


@pytest.mark.parametrize(
    ("measure", "unit", "rounds"), [("log_latency", "µs", 5), ("start_up", "ms", 11)]
)
def test_a_server_slows_nothing(compare, fresh, short, measure, unit, rounds):
    if short:
        pytest.skip("only in the full benchmark")
    what = {"log_latency": "log() median", "start_up": "Import, init and first log()"}[measure]
    costs = partial(fresh, measure, True), partial(fresh, measure, False)
    compare(f"{what} with a server, beside none", *costs, unit=unit, must=0.9, rounds=rounds)
