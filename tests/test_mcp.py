"""`stepwell mcp`, through the SDK's own client."""

import asyncio
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters

import stepwell
from tests.programs import python

SCRIPT = """
import math, sys, stepwell
with stepwell.init("p", "r{seed}", config={{"seed": {seed}}}) as run:
    run.log({{"said": stepwell.Table(["answer"], [["word " * 99]] * 99)}}, step=0)
    print("epoch 1 of seed {seed}")
    for step in range(3000):
        run.log({{"loss": math.nan if ({seed}, step) == (1, 2999) else 1 + {seed}}}, step=step)
"""


def ask(folder, **calls):
    async def session():
        arguments = ["-m", "stepwell", "mcp", "--dir", str(folder)]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            tools = (await client.list_tools()).tools
            assert all(tool.annotations.read_only_hint for tool in tools)
            return {
                name: await client.call_tool(
                    name.split("_")[0], {} if name == "projects" else {"project": "p", **arguments}
                )
                for name, arguments in calls.items()
            }

    with ThreadPoolExecutor() as pool:  # the browser's tests may have a loop on this thread
        results = pool.submit(asyncio.run, session()).result()
    assert all(len(each.content[0].text) <= 40_000 for each in results.values())
    return {
        name: each.content[0].text
        if each.is_error
        else json.loads(each.content[0].text, parse_constant=math.sqrt)
        for name, each in results.items()
    }


def test_an_agent_gets_bounded_answers_and_changes_nothing(folder):
    for seed in (0, 1):
        python(SCRIPT.format(seed=seed))
    with stepwell.init("p", "wide", notes="long " * 5000) as run:
        run.log({f"layer/{n}/norm": n for n in range(20_000)})
    got = ask(
        folder,
        sql_write={"query": "DELETE FROM metrics"},
        projects={},
        runs={"limit": 1, "offset": 1},
        runs_too_many={"limit": 10**6},
        run={"run": "wide"},
        run_with_table={"run": "r0"},
        sql_table={"query": 'SELECT count(*) FROM "tables/said"'},
        leaderboard_misspelt={"metric": "loss", "groupby": ["seed"]},
        run_unknown={"run": "r9"},
        curve_derived={"run": "r0", "metric": "{loss}*3", "last_step": 1},
        curve_of_table={"run": "r0", "metric": "said"},
        leaderboard={"metric": "loss", "limit": 2},
        leaderboard_failed={"metric": "loss", "status": "failed"},
        leaderboard_seeds={"metric": "loss", "group_by": ["seed"]},
        importance={"metric": "loss"},
        curve={"run": "r1", "metric": "loss"},
        anomalies={"run": "r1"},
        output={"run": "r0"},
        diff={"a": "r0", "b": "r1"},
        sql={"query": "SELECT count(*) FROM metrics"},
        sql_long={"query": "SELECT * FROM scalars", "limit": 3},
    )
    assert got["projects"] == {"projects": ["p"]}
    assert (got["runs"]["total"], [each["name"] for each in got["runs"]["runs"]]) == (3, ["r1"])
    assert got["run"]["cut"]
    assert got["run"]["summary"]["layer/7/norm"] == 7
    assert [(each["run"], each["value"]) for each in got["leaderboard"]["lines"]] == [
        ("r0", 1),
        ("r1", "NaN"),
    ]
    assert got["leaderboard_failed"]["lines"] == []
    assert got["leaderboard_seeds"]["leader_is_clear"] is None  # the other group diverged
    assert got["importance"] == {"settings": []}
    assert len(got["curve"]["step"]) <= 100
    assert (got["curve"]["step"][-1], got["curve"]["value"][-1]) == (2999, "NaN")
    assert got["anomalies"]["anomalies"][0]["step"] == 2999
    assert "epoch 1 of seed 0" in got["output"]["lines"]
    assert got["diff"]["config"] == [{"key": "seed", "a": 0, "b": 1}]
    assert got["sql"]["rows"] == [[6003]]
    assert (len(got["sql_long"]["rows"]), got["sql_long"]["cut"]) == (3, True)
    assert list(got["run_with_table"]["summary"]) == ["loss", "said"]
    assert '"tables/said"' in got["run_with_table"]["summary"]["said"]
    assert '"tables/said"' in got["curve_of_table"]
    assert got["curve_derived"] == {"step": [0, 1], "value": [3, 3]}
    assert got["sql_table"]["rows"] == [[198]]
    assert "no argument 'groupby'" in got["leaderboard_misspelt"]
    assert "No run" in got["run_unknown"]
    assert "1000" in got["runs_too_many"]
    assert "Only one SELECT" in got["sql_write"]
