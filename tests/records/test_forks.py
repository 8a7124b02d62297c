"""Forks show the same curves after a deletion, on a server, and in an imported copy."""

import pytest

import stepwell
from tests.programs import sql
from tests.servers import serve


def curves(folder, name):
    points = stepwell.Project("p", folder).points(name, ["a", "b"])
    return {key: [(each["step"], each["value"]) for each in found] for key, found in points.items()}


def log(name, steps, value, keys="ab", **options):
    with stepwell.init("p", name, **options) as run:
        for step in steps:
            run.log(dict.fromkeys(keys, value), step)
    return run


@pytest.fixture
def family():
    """What each fork must show. The root is resumed both before and after it is forked."""
    log("root", range(10), 1)
    log("root", [2, 3], 2, keys="a", resume="must")
    log("child", range(6, 9), 3, fork_from=("root", 5))
    log("root", range(1, 10), 4, resume="must", from_step=1)
    child = stepwell.Project("p").run("child")
    log("grandchild", [None, 7], 5, fork_from=f"{child.id}?_step=7")
    a = [(0, 1), (1, 1), (4, 1), (5, 1), (2, 2), (3, 2), (6, 3), (7, 3)]
    b = [*((step, 1) for step in range(6)), (6, 3), (7, 3)]
    return {
        "child": {"a": [*a, (8, 3)], "b": [*b, (8, 3)]},
        "grandchild": {"a": [*a, (8, 5), (7, 5)], "b": [*b, (8, 5), (7, 5)]},
    }


def test_forks_inherit_without_copying(family, folder):
    assert {name: curves(folder, name) for name in family} == family
    assert sql(folder / "p.db", "SELECT count(*) FROM metrics") == [(10 + 2 + 3 + 9 + 2,)]


@pytest.mark.parametrize("turns", [["root", "child"], ["child", "root"], [["root", "child"]]])
def test_deleting_ancestors_loses_nothing(family, folder, turns):
    for doomed in turns:
        stepwell.Project("p").delete_run(doomed)
        for name in {run.name for run in stepwell.Project("p").runs()} & family.keys():
            assert curves(folder, name) == family[name]
    assert stepwell.Project("p").run("grandchild").last_step == 8


def test_a_deleted_parents_media_stays_as_far_as_it_is_inherited(folder):
    with stepwell.init("p", "root") as run:
        for step in range(3):
            run.log({"page": stepwell.Html(str(step))})
    log("child", [], 0, fork_from=(run, 1))
    stepwell.Project("p").delete_run("root")
    stepwell.Project("p").gc(older_than=0)
    assert sorted(path.parent.name for path in folder.rglob("*.html")) == ["0", "1"]


def test_a_fork_takes_its_ancestors_to_a_server_and_into_an_export(family, folder, tmp_path):
    expected = family["grandchild"]
    stepwell.Project("p").export("tables", runs="grandchild")
    stepwell.import_runs("tables", "p", dir="copy")
    assert curves("copy", "grandchild") == expected
    with serve(tmp_path / "served") as server:
        log("sent", [], 0, fork_from=("grandchild", 8), server_url=server.url)
        assert curves(tmp_path / "served", "sent") == expected
        log("far", [None], 6, fork_from=("sent", 8), server_url=server.url, dir="elsewhere")
        for place in (folder, tmp_path / "served"):
            stepwell.Project("p", place).delete_run(["root", "child"])
        stepwell.sync()
    assert curves(tmp_path / "served", "far") == {k: [*c, (9, 6)] for k, c in expected.items()}


@pytest.mark.parametrize(
    "fork_from", [("nonesuch", 1), ("root", 1.5), ("root", True), "root", ("root",), 3]
)
def test_a_fork_of_nothing_is_refused(fork_from):
    log("root", [0], 1)
    with pytest.raises(stepwell.StepwellError):
        stepwell.init("p", fork_from=fork_from)
    assert len(stepwell.Project("p").runs()) == 1


def test_from_step_hides_inherited_points_but_not_from_an_earlier_fork(family, folder):
    log("child", [None], 7, resume="must", from_step=1)
    expected = {"a": [(0, 1), (1, 7)], "b": [(0, 1), (1, 7)]}
    for doomed in ([], ["root"]):
        stepwell.Project("p").delete_run(doomed)
        assert curves(folder, "child") == expected
        assert curves(folder, "grandchild") == family["grandchild"]
        assert stepwell.Project("p").run("child").last_step == 1
        assert stepwell.Project("p").runs_table(["child"])["last_step"].to_pylist() == [1]
    assert log("child", [], 0, resume="must").step == 2


def test_time_counts_from_a_deleted_ancestors_start(family):
    before = stepwell.Project("p").series("grandchild", "{a} * 0 + time")["value"]
    for doomed in ("root", "child"):
        stepwell.Project("p").delete_run(doomed)
        assert stepwell.Project("p").series("grandchild", "{a} * 0 + time")["value"] == before


@pytest.mark.parametrize("how", ["live", "sync"])
def test_a_fork_is_whole_on_a_server_that_deleted_its_parent(tmp_path, how):
    with serve(served := tmp_path / "served") as server:
        with stepwell.init("p", "root", server_url=server.url) as run:
            for step in range(3):
                run.log({"a": 1, "b": 1, "page": stepwell.Html(str(step))})
        stepwell.Project("p", served).delete_run("root")
        sent = {"server_url": server.url} if how == "live" else {}
        log("child", [None], 2, fork_from=("root", 1), **sent)
        if not sent:
            stepwell.sync("p", server_url=server.url)
    assert curves(served, "child")["a"] == curves(None, "child")["a"] == [(0, 1), (1, 1), (2, 2)]
    assert {path.parent.name for path in served.rglob("*.html")} >= {"0", "1"}


def test_a_parent_here_is_found_by_name_while_the_server_is_down(tmp_path, capfd):
    log("root", range(3), 1)
    with serve(tmp_path / "served") as server:
        pass
    with pytest.raises(stepwell.StepwellError):
        stepwell.init("p", fork_from=("nonesuch", 1), server_url=server.url)
    stepwell.init("p", "child", fork_from=("root", 4), server_url=server.url).finish(timeout=1)
    assert curves(None, "child")["a"] == [(0, 1), (1, 1), (2, 1)]
    assert "'root' ends at step 2, before 4" in capfd.readouterr().err
