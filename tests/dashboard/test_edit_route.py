import threading

import pytest

import stepwell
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


def test_of_editors_who_saw_the_same_value_only_one_succeeds(server):
    statuses = {}

    def save(number):
        statuses[number] = save_view(server, "a", None, number).status

    threads = [threading.Thread(target=save, args=[number]) for number in range(8)]
    for act in ("start", "join"):
        for thread in threads:
            getattr(thread, act)()
    assert sorted(statuses.values()) == [200, *[409] * 7]
    assert statuses[stepwell.Project("p").section("views")["a"]] == 200


def test_only_the_write_token_edits(server, folder):
    with serve(folder, tokens=Tokens(write="writer-token", read="viewer-token")) as team:
        for token, status in (("viewer-token", 403), ("writer-token", 200)):
            assert stepwell.Project("p").section("views") == {}
            headers = {"Authorization": f"Bearer {token}"}
            assert call(team, "/data/access", None, headers).json() == {"mayEdit": status == 200}
            assert save_view(team, "a", None, 1, headers).status == status


@pytest.mark.parametrize(
    ("name", "args", "status"),
    [
        ("nothing", {}, 404),
        ("section", {"section": "alias_moves", "keys": {}}, 404),
        ("section", {"section": "views", "keys": {"a": {"value": 1}}}, 400),
        ("section", {"section": "views", "keys": {"": {"seen": None, "value": 1}}}, 400),
        ("section", {"section": "views", "keys": {"a": {"seen": None, "value": "x" * 5**10}}}, 400),
    ],
)
def test_a_bad_edit_is_refused(server, name, args, status):
    assert edit(server, name, **args).status == status
    assert stepwell.Project("p").section("views") == {}
