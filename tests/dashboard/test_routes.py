import gzip
import json
import struct

import numpy as np
import pytest

import stepwell
from stepwell_integrations.dashboard.feed import Feed
from tests.dashboard.charts import log_run
from tests.servers import call, serve

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def server(folder):
    with stepwell.init("p", "a", id="r") as run:
        generator = np.random.default_rng(0)
        for value in generator.normal(size=3000):
            run.log({"loss": value})
    with serve(folder) as running:
        yield running


def question(start=0, stop=None, **changes):
    return {
        "wanted": [["r", "loss", start, stop]],
        "x": "step",
        "points": 100,
        "system": False,
    } | changes


@pytest.mark.parametrize(("start", "stop"), [(0, None), (700, 2001), (2999, None), (5000, None)])
def test_a_thinned_stretch_keeps_its_extremes_and_its_sum(server, start, stop):
    frame = call(server, "/data/curves?project=p", question(start, stop)).body
    (size,) = struct.unpack_from("<I", frame)
    [[_, total, _, _, length, names]] = json.loads(frame[4 : 4 + size])
    arrays = np.frombuffer(frame, "<f8", offset=4 + size).reshape(len(names), length)
    columns = dict(zip(names, arrays, strict=True))
    values = stepwell.Project("p").series("r", "loss")["value"].to_numpy()
    part = values[start:stop]
    assert (total, length <= 100) == (3000, True)
    assert (columns["value"] == values[columns["x"].astype(int)]).all()
    assert {*np.sort(part)[:1], *np.sort(part)[-1:]} <= {*columns["value"]}
    counts = np.diff(columns["x"], prepend=start - 1)
    assert counts @ columns.get("mean", columns["value"]) == pytest.approx(part.sum())


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("curves", b"{"),
        ("curves", b"[" * 100_000),
        ("curves", b"[]"),
        ("curves", {}),
        ("curves", question(points=1)),
        ("curves", question(points=7.5)),
        ("curves", question(x=[])),
        ("curves", question(x={})),
        ("curves", question(x="nothing")),
        ("curves", question(wanted=[["r"]])),
        ("curves", question("a")),
        ("histograms", {"run": "r", "key": "w", "steps": [1], "most": None}),
        ("catalog", {"cursor": 1}),
        ("aligned", {"groups": [["r"]], "key": "loss"}),
        ("aligned", {"groups": [[["r", 0]]], "key": "loss", "zoom": [1]}),
        ("anomalies", {"run": "r", "keys": 1}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_is_refused_in_words(server, route, body):
    reply = call(server, f"/data/{route}?project=p", body, headers=JSON)
    assert (reply.status, list(reply.json())) == (400, ["error"])


def test_a_large_catalog_opens_from_a_recent_edition_that_the_next_poll_completes():
    log_run("a", [{f"layer{n}": n for n in range(20_000)}])
    project, feed = stepwell.Project("p"), Feed()
    first = feed.opening(project)
    later = log_run("b", [{"layer0": 1}])
    assert feed.opening(project) == first
    assert len(first) < 200_000
    changes = feed.since(project, json.loads(gzip.decompress(first))["cursor"])
    assert (list(changes["runs"]), changes["whole"]) == ([later], False)


def test_results_reuse_the_catalogs_summaries_until_the_project_changes(monkeypatch):
    with stepwell.init("p", "a", id="a") as run:
        run.define_metric("loss", summary="mean")
        run.define_metric("twice", expr="2 * {loss}", summary="best", goal="max")
        for value in (4.0, 1.0):
            run.log({"loss": value})
    log_run("b", [{"loss": 7.0}], id="b")
    project, feed = stepwell.Project("p"), Feed()
    feed.opening(project)
    with monkeypatch.context() as patch:
        patch.delattr(stepwell.ProjectSnapshot, "summaries")
        assert feed.results(project, ["a"], ["loss", "twice"]) == {
            "a": {
                "loss": [1, 1, 4, {"declared": ["mean", 2.5]}],
                "twice": [2, 2, 8, {"declared": ["max", 8]}],
            }
        }
    log_run("b", {1: {"loss": 3.0}}, id="b", resume="must")
    assert feed.results(project, ["b"], ["loss"])["b"]["loss"][:3] == [3, 3, 7]


def test_brief_results_come_by_key_and_run(server):
    other = log_run("b", [{"acc": 0.5}])
    body = {"runs": ["r", other, "deleted"], "keys": ["acc"]}
    assert call(server, "/data/briefResults?project=p", body).json() == [[None, 0.5, None]]


def test_a_request_past_the_limit_is_refused(server):
    assert call(server, "/data/results?project=p", b" " * (17 << 20), headers=JSON).status == 413


@pytest.mark.parametrize("project", ["", "../data/p", "missing"])
def test_only_the_folders_projects_are_served(server, project):
    assert call(server, f"/data/catalog?project={project}").status == 404


@pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "http://other.example"}])
@pytest.mark.parametrize("path", ["/", "/data/catalog?project=p"])
def test_the_page_and_its_data_are_behind_the_guard(server, path, headers):
    assert call(server, path).status == 200
    assert call(server, path, headers=headers).status == 403
