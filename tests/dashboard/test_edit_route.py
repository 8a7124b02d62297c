import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

import stepwell
from stepwell_integrations.dashboard import documents, feed
from stepwell_integrations.protocol.tokens import Tokens
from tests.servers import call, serve


@pytest.fixture
def server(folder):
    for name in "abc":
        with stepwell.init("p", name, id=name, tags=["old"]) as run:
            run.log({"loss": ord(name)})
    with serve(folder) as running:
        yield running


def edit(server, name, /, headers=None, **args):
    return call(server, "/data/edit?project=p", {"name": name, "args": args}, headers)


def save_view(server, key, seen, value, headers=None):
    keys = {key: {"seen": seen, "value": value}}
    return edit(server, "section", headers, section="views", keys=keys)


def test_keys_of_a_section_change_together_and_reach_the_catalog(server):
    cursor = call(server, "/data/catalog?project=p").json()["cursor"]
    assert save_view(server, "a", None, {"x": [1]}).status == 200
    changes = call(server, f"/data/catalog?project=p&cursor={cursor}").json()
    assert changes["views"] == {"a": {"x": [1]}}
    keys = {"a": {"seen": {"x": []}, "value": 2}, "b": {"seen": None, "value": 3}}
    refusal = edit(server, "section", section="views", keys=keys)
    assert (refusal.status, refusal.json()["current"]) == (409, {"a": {"x": [1]}})
    assert stepwell.Project("p").section("views") == {"a": {"x": [1]}}
    assert save_view(server, "a", {"x": [1]}, None).status == 200
    later = call(server, f"/data/catalog?project=p&cursor={changes['cursor']}").json()
    assert later["views"] == {"a": None}


def test_a_large_catalog_takes_small_edits_without_a_reading_of_all_runs(server, monkeypatch):
    monkeypatch.setattr(feed, "_LARGE", 1)
    monkeypatch.setattr(feed, "_TRUSTED_SECONDS", 600)
    monkeypatch.setattr(documents, "catalog", readings := Mock(wraps=documents.catalog))
    held = call(server, "/data/catalog?project=p").json()

    def poll():
        changes = call(server, f"/data/catalog?project=p&cursor={held['cursor']}").json()
        held["cursor"] = changes.pop("cursor")
        assert not changes.pop("whole")
        for name, entries in changes.items():
            held[name] = {k: v for k, v in (held.get(name, {}) | entries).items() if v is not None}

    for name, args in [
        ("tags", {"runs": ["a", "b"], "add": ["new"], "remove": ["old"]}),
        ("labels", {"run": "a", "keys": {"name": {"seen": "a", "value": "z"}}}),
        ("labels", {"run": "a", "keys": {"notes": {"seen": None, "value": "kept"}}}),
        ("labels", {"run": "b", "keys": {"notes": {"seen": None, "value": "brief"}}}),
        ("labels", {"run": "b", "keys": {"notes": {"seen": "brief", "value": ""}}}),
        ("section", {"section": "views", "keys": {"v": {"seen": None, "value": 1}}}),
        ("delete", {"runs": ["c"]}),
    ]:
        assert edit(server, name, **args).status == 200
        poll()
    assert readings.call_count == 1
    fresh = json.loads(documents.encode(feed.Feed().since(stepwell.Project("p"), "")))
    assert held | {"cursor": ""} == fresh | {"cursor": ""}

    stepwell.Project("p").tag_run("b", add=["theirs"])
    edit(server, "tags", runs=["a"], add=["mine"])
    poll()
    poll()
    assert held["runs"]["b"]["tags"] == ["new", "theirs"]
    edit(server, "undelete", runs=["c"])
    poll()
    assert held["runs"]["c"]["name"] == "c"


def at_once(action, count=8):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


def test_tags_that_are_added_at_once_all_stay(server):
    at_once(lambda n: edit(server, "tags", runs=["a", "b"], add=[str(n)], remove=["old"]))
    tags = [sorted(run.tags) for run in stepwell.Project("p").runs()]
    assert tags == [list("01234567"), list("01234567"), ["old"]]


@pytest.mark.parametrize(("label", "seen"), [("name", "a"), ("notes", "")])
def test_those_who_lose_a_race_for_a_text_are_given_the_winners(server, label, seen):
    def write(number):
        return edit(server, "labels", run="a", keys={label: {"seen": seen, "value": f"t{number}"}})

    replies = at_once(write)
    [winner] = [f"t{number}" for number, reply in enumerate(replies) if reply.status == 200]
    assert [r.json()["current"] for r in replies if r.status != 200] == [{label: winner}] * 7
    assert getattr(stepwell.Project("p").run("a"), label) == winner


def test_notes_lose_their_credentials(server):
    notes = {"seen": None, "value": "postgres://ada:hunter2@db/runs"}
    edit(server, "labels", run="a", keys={"notes": notes})
    assert stepwell.Project("p").run("a").notes == "postgres://ada:<redacted>@db/runs"


def test_of_editors_who_saw_the_same_value_only_one_succeeds(server):
    statuses = at_once(lambda number: save_view(server, "a", None, number).status)
    assert sorted(statuses) == [200, *[409] * 7]
    assert statuses[stepwell.Project("p").section("views")["a"]] == 200


def test_only_the_write_token_edits(server, folder):
    with serve(folder, tokens=Tokens(write="writer-token", read="viewer-token")) as team:
        for token, status in (("viewer-token", 403), ("writer-token", 200)):
            assert stepwell.Project("p").section("views") == {}
            headers = {"Authorization": f"Bearer {token}"}
            assert call(team, "/data/access", None, headers).json() == {
                "mayEdit": status == 200,
                "user": None,
            }
            assert save_view(team, "a", None, 1, headers).status == status


@pytest.mark.parametrize(
    ("name", "args", "status"),
    [
        ("nothing", {}, 404),
        ("labels", {"run": "a", "keys": {"name": {"seen": "a", "value": " "}}}, 400),
        ("labels", {"run": "a", "keys": {"name": {"seen": "a", "value": "b"}}}, 400),
        ("labels", {"run": "a", "keys": {"notes": {"seen": None, "value": "x" * 100_001}}}, 400),
        ("labels", {"run": "a", "keys": {"parent_id": {"seen": None, "value": "b"}}}, 404),
        ("tags", {"runs": ["a", "nobody"], "add": ["x"]}, 404),
        ("tags", {"runs": "abc", "add": ["x"]}, 400),
        ("delete", {"runs": None}, 400),
        ("delete", {"runs": ["a", "nobody"]}, 404),
        ("undelete", {"runs": None}, 400),
        ("alias", {"artifact": "m", "alias": "x", "seen": None, "version": "v0", "by": " "}, 400),
        ("section", {"section": "alias_moves", "keys": {}}, 404),
        ("section", {"section": "views", "keys": {"a": {"value": 1}}}, 400),
        ("section", {"section": "views", "keys": {"": {"seen": None, "value": 1}}}, 400),
        ("section", {"section": "views", "keys": {"a": {"seen": None, "value": "x" * 5**10}}}, 400),
    ],
)
def test_a_bad_edit_is_refused(server, name, args, status):
    assert edit(server, name, **args).status == status
    project = stepwell.Project("p")
    assert project.section("views") == {}
    assert [(r.name, r.tags, r.notes) for r in project.runs()] == [
        (n, ("old",), None) for n in "abc"
    ]
