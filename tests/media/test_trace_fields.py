import json
import random

import pytest

import stepwell
from tests.programs import cli


def log_traces(count):
    rng = random.Random(0)
    logged = [
        {"n": n, "reward": rng.choice([rng.random(), 1, "failed"]), "judge": {"name": "ab"[n % 2]}}
        | {"step": -n, "latency_ms": n % 97}
        for n in range(count)
    ]
    with stepwell.init("p", "a") as run:
        for each in logged:
            said = [{"role": "user", "content": f"{'Odd' if each['n'] % 3 else 'Third'} one"}]
            run.log({"chat": stepwell.Trace(said, each)})
    return logged[::-1]


def test_traces_are_filtered_and_sorted_by_their_metadata():
    logged, project = log_traces(5000), stepwell.Project("p")

    def found(**choice):
        return [trace["metadata"] for trace in project.traces(**choice)]

    scored = [each for each in logged if each["reward"] != "failed"]
    good = [each for each in scored if each["reward"] > 0.9 and each["n"] % 6 == 3]
    assert found(where="reward>0.9 judge/name=b third", search="D ONE") == good
    assert found(where="n<100", offset=10, limit=5) == logged[-90:-85]
    assert found(where="step=7") == found(where="metadata/step=-7") == [logged[-8]]
    ranked = sorted(scored, key=lambda each: -each["reward"])
    assert found(sort="-reward", offset=1600, limit=200) == ranked[1600:1800]
    assert found(sort="reward", offset=len(scored), limit=1)[0]["reward"] == "failed"
    slowest = sorted(logged, key=lambda each: -each["latency_ms"])
    assert found(sort="-summary/duration_ms", limit=60) == slowest[:60]
    assert found(where="reward>0", search="nowhere") == []
    assert project.trace_fields()[:4] == ["judge/name", "latency_ms", "metadata/step", "n"]
    for choice in ({"where": "rewrd>1"}, {"where": "rewrd!=1", "limit": 1}, {"sort": "-rewrd"}):
        with pytest.raises(stepwell.NotFoundError, match="Did you mean 'reward'"):
            found(**choice)


def test_the_command_shows_the_fields_that_it_chose_by():
    log_traces(9)
    command = [
        "list",
        "traces",
        "-p",
        "p",
        "--where",
        "judge/name=a n>2",
        "--sort",
        "-metadata/step",
    ]
    listed = json.loads(cli(*command, "--json").stdout)
    assert [trace["metadata"]["n"] for trace in listed["traces"]] == [4, 6, 8]
    header, *lines = cli(*command).stdout.splitlines()
    assert header.split()[4:7] == ["metadata/step", "judge/name", "n"]
    assert lines[-1].split()[-5:-2] == ["-8", "a", "8"]
