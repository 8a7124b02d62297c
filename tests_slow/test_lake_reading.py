"""Reading a lake back from a real S3 server, and with more seeds than the quick tests have."""

import pytest

import stepwell
from stepwell_integrations.lake.reading import cache
from tests.lake.test_archiving import check_archive_and_import
from tests.lake.test_importing import check_round_trip, export, log
from tests.lake.test_viewing import ask, check_dashboard, curve, shown
from tests.layouts import seaweed
from tests.programs import cli, eventually
from tests.servers import call


def address(port, prefix, secret=seaweed.SECRET):
    options = f"region={seaweed.REGION}&scheme=http&endpoint_override=127.0.0.1:{port}"
    return f"s3://{seaweed.KEY}:{secret}@runs/{prefix}?{options}"


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(cache, "POLL_SECONDS", 0.2)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with seaweed.serve(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@pytest.mark.parametrize("check", [check_round_trip, check_archive_and_import, check_dashboard])
def test_on_s3(port, check):
    check(4, address(port, check.__name__))


@pytest.mark.parametrize("seed", range(5, 11))
def test_more_histories(seed):
    check_round_trip(seed, "lake", rounds=3)


def test_wrong_keys_free_nothing_and_are_not_shown(port):
    log("a", [{"loss": 1.0}])
    place = address(port, "refused", "not-the-secret")
    for command in (["archive", "-p", "p", "--to"], ["import", "-p", "q"], ["show", "--lake"]):
        error = cli(*command, place, status=1).stderr
        assert "s3://runs/refused" in error
        assert "not-the-secret" not in error
    assert stepwell.Project("p").run("a").row_count == 1


def test_in_an_outage_the_page_is_told_and_keeps_what_it_has(tmp_path_factory):
    seen, unseen = log("seen", [{"loss": 1.0}]), log("unseen", [{"loss": 2.0}])
    with seaweed.serve(tmp_path_factory.mktemp("outage")) as port:
        export(address(port, "lake"))
        lake = shown(address(port, "lake"))
        drawn = curve(lake, seen)
    with lake:
        eventually(lambda: call(lake, "/data/catalog?project=p").status == 503, 120)
        assert curve(lake, seen) == drawn
        assert ask(lake, "results", runs=[unseen], keys=["loss"]) == {unseen: {"loss": [2, 2, 2]}}
