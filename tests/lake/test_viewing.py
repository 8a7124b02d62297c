"""`stepwell show --lake` answers as the original's dashboard does, and fetches little."""

import gzip
import json
import os
import shutil
import time
from pathlib import Path
from urllib.parse import quote

import pytest

import stepwell
from stepwell_integrations.lake.reading import cache
from tests.lake.histories import History
from tests.lake.test_importing import QUIET, export, fetched, log, old_lake  # noqa: F401
from tests.programs import eventually, start
from tests.servers import call, serve


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(cache, "POLL_SECONDS", 0.05)


def shown(place="lake"):
    return stepwell.show(lake=place, dir="viewer", port=0, open_browser=False, block_thread=False)


def ask(server, route, project="p", **body):
    reply = call(server, f"/data/{route}?project={quote(project)}", body)
    assert reply.status == 200, reply.body
    if route in ("curves", "media", "blob"):
        return reply.body
    return json.loads(gzip.decompress(reply.body) if route == "opening" else reply.body)


def curve(server, run_id, key="loss", project="p"):
    wanted = [[run_id, key, 0, None]]
    return ask(server, "curves", project, wanted=wanted, x="step", points=None, system=False)


def listing(server):
    found = ask(server, "catalog")
    found["alerts"] = sorted(map(repr, found.get("alerts", {}).values()))
    return {
        name: each for name, each in found.items() if name not in ("cursor", "counts", "numbers")
    }


def check_dashboard(seed, place):
    (history := History(seed)).go_on(7)
    export(place)
    with serve(stepwell.data_folder()) as original, shown(place) as lake:

        def same(route, **body):
            found = ask(original, route, **body)
            assert ask(lake, route, **body) == found, route
            return found

        eventually(lambda: ask(lake, "catalog")["counts"]["traces"])
        eventually(lambda: listing(lake)["alerts"] == listing(original)["alerts"])
        assert listing(lake) == listing(original)
        versions = ask(original, "catalog")["counts"]["artifact_versions"]
        assert ask(lake, "catalog")["counts"]["artifact_versions"] == versions > 0
        same("results", runs=history.ids, keys=["loss", "odd"])
        same("results", runs=history.ids[:1], keys=None)
        same("briefResults", runs=history.ids, keys=["ppl", "val/acc"])
        for run in history.ids:
            assert curve(lake, run) == curve(original, run)
            output = ask(lake, "ask", name="output", args={"run": run})["answer"]["lines"]
            assert output == stepwell.Project("p").console(run).splitlines()
            for each in same("logged", run=run, key="image", step=None):
                same("media", name=each["value"]["file_path"].partition("/")[2])
        same("ask", name="code", args=dict(zip("ab", history.ids, strict=False)))
        assert same("traces", run=None, search="hi", offset=0, limit=100)
        name = stepwell.Project("p").artifacts()[0]["name"]
        [entry] = same("manifest", spec=f"{name}:latest")
        same("blob", digest=entry["digest"], name="w")
        same("sql", sql="SELECT run_id, count(*) FROM metrics GROUP BY 1 ORDER BY 1")
        assert listing(lake) == listing(original)


def test_every_page_has_the_originals_answers():
    check_dashboard(4, "lake")


def test_rows_are_fetched_only_for_the_runs_that_are_drawn(fetched):  # noqa: F811
    root = log("root", [{"loss": 4.0}, {"loss": 1.0}, {"loss": 3.0}])
    log(None, [{"loss": 2.5}], id=root, resume="must", from_step=2)
    child = log("child", [{"loss": 2.0}], fork_from=("root", 0))
    other = log("other", [{"loss": 9.0, "page": stepwell.Html("<b>1</b>")}])
    log("elsewhere", [{"x": 1}], "q")
    export(), export(project="q")
    with shown() as lake:
        assert call(lake, "/data/projects").json() == ["p", "q"]
        eventually(lambda: all(each["facts"] for each in call(lake, "/data/overview").json()))
        overview = call(lake, "/data/overview").json()
        assert [(each["name"], each["facts"]["runs"]) for each in overview] == [("q", 1), ("p", 3)]
        assert ask(lake, "opening")["progress"][child]["step"] == 1
        results = ask(lake, "results", runs=[root, child, other], keys=["loss"])
        assert [each["loss"] for each in results.values()] == [[2.5, 1, 4], [2, 2, 4], [9, 9, 9]]
        assert fetched == []
        curve(lake, child)
        assert fetched
        assert all(root[1:] in name or child[1:] in name for name in fetched)
    fetched.clear()
    with shown() as lake:
        drawn = curve(lake, child)
        assert fetched == []
        shutil.rmtree("viewer/cache")
        assert curve(lake, child) == drawn
        assert fetched


def test_runs_come_grow_end_and_go():
    log("first", [{"loss": 1.0}])
    export()
    with shown() as lake, serve(stepwell.data_folder()) as original:

        def statuses():
            runs = filter(None, listing(lake)["runs"].values())
            return {run["name"]: run["status"] for run in runs}

        with stepwell.init("p", "live", **QUIET) as run:
            for loss in (3.0, 2.0):
                run.log({"loss": loss})
                run.flush()
                export()
                eventually(lambda: statuses().get("live") == "running")
                eventually(lambda: curve(lake, run.id) == curve(original, run.id))
        export()
        eventually(lambda: statuses()["live"] == "finished")
        stepwell.Project("p").delete_run("live")
        export("next")
        Path("lake").rename("gone"), Path("next").rename("lake")
        eventually(
            lambda: call(lake, "/data/catalog?project=p").status == 200 and "live" not in statuses()
        )


_SPOT_NODE = """
    import sys, stepwell
    from stepwell_integrations.lake import background

    background.INTERVAL = background._FIRST_LOOK = 0.05
    run = stepwell.init("p", id="r", dir="spot", lake="lake", auto_log_cpu=False, save_code=False)
    for line in sys.stdin:
        run.log({"loss": float(line)})
"""


def test_a_run_grows_until_its_node_vanishes_and_goes_on_elsewhere():
    log("first", [{"loss": 9.0}], lake="lake")
    with shown() as lake, start(_SPOT_NODE) as node:

        def standing():
            status = listing(lake)["runs"].get("r", {}).get("status")
            return status and (status, ask(lake, "results", runs=["r"], keys=["loss"])["r"])

        for loss in (3, 2):
            print(loss, file=node.stdin, flush=True)
            eventually(lambda: standing() == ("running", {"loss": [loss, loss, 3]}))  # noqa: B023
        node.kill()
        node.wait()
        for file in Path("lake/_stepwell/state").rglob("*.open.json"):
            os.utime(file, (time.time() - 121,) * 2)
        eventually(lambda: standing() == ("crashed", {"loss": [2, 2, 3]}))
        stepwell.import_runs("lake", "p", dir="copy")
        assert stepwell.Project("p", "copy").run("r").status == "crashed"
        log(None, [{"loss": 1.0}], id="r", resume="must", dir="other", lake="lake")
        eventually(lambda: standing() == ("finished", {"loss": [1, 1, 3]}))
    shutil.rmtree("viewer")
    with shown() as lake:  # the last node's summary knows only its own rows
        assert standing() == ("finished", {"loss": [1, 1, 3]})
    assert stepwell.import_runs("lake", "p", dir="copy").added["metrics"] == 1
    assert stepwell.Project("p", "copy").series("r", "loss")["value"].to_pylist() == [3, 2, 1]


def test_nothing_can_be_written():
    run = log("a", [{"loss": 1.0}])
    export()
    with shown() as lake:
        assert call(lake, "/data/access").json() is None
        for path in ("/data/edit?project=p", "/api/bulk_log"):
            reply = call(lake, path, {"name": "tag", "args": {"runs": [run]}})
            assert reply.status == 403
            assert "only shows a lake" in reply.json()["error"]


def test_names_lead_nowhere(tmp_path):
    log("a", [{"loss": 1.0}])
    export()
    Path("secret.txt").write_text("secret")
    with shown() as lake:
        for query in ("media?name=../../../secret.txt&", "blob?digest=../../../secret.txt&name=x&"):
            assert call(lake, f"/data/{query}project=p").status == 404
        assert call(lake, "/data/catalog?project=../p").status == 404
    assert list(tmp_path.rglob("secret.txt")) == [tmp_path / "secret.txt"]


def test_the_first_releases_lake_is_shown():
    with shown(old_lake()) as lake:
        assert [run["name"] for run in ask(lake, "opening", "é 1")["runs"].values()] == [
            "base",
            "tuned",
        ]
        assert ask(lake, "results", "é 1", runs=["tuned"], keys=["loss"]) == {
            "tuned": {"loss": [0.2, 0.2, 0.5]}
        }


def test_a_wrong_place_or_project_is_refused_at_once():
    with pytest.raises(stepwell.NotFoundError, match="no lake"):
        shown("nowhere")
    with pytest.raises(stepwell.NotFoundError, match="It has 'é 1'"):
        stepwell.show("p", lake=old_lake())
