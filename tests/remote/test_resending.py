"""A server whose storage loses its last commits in a crash, as a mounted bucket can."""

import shutil

import pytest

import stepwell
from stepwell_integrations.remote.sending import unsettled
from stepwell_integrations.server.app import Settings
from stepwell_integrations.server.serving import Server
from tests.programs import cli, eventually
from tests.remote.stores import TOKENS


class Space:
    def __init__(self, folder):
        self.folder = folder
        self.server = Server(Settings(folder, tokens=TOKENS), 0)
        self.url = f"{self.server.url}?write_token={TOKENS.write}"

    def crash(self):
        """Start again with nothing of what was acknowledged."""
        self.server.close()
        shutil.rmtree(self.folder)
        self.server = Server(Settings(self.folder, tokens=TOKENS), self.server.port)

    def losses(self, run="r"):
        try:
            return stepwell.Project("p", self.folder).series(run, "loss")["value"].to_pylist()
        except stepwell.NotFoundError:
            return []


@pytest.fixture
def space(served, monkeypatch):
    monkeypatch.setenv("SPACE_HOST", "me-team.example")
    yield (running := Space(served))
    running.server.close()


def test_a_live_run_sends_again_what_a_restart_has_lost(space, tmp_path):
    (tmp_path / "weights").write_text("w")
    with stepwell.init("p", "r", {"lr": 1}, server_url=space.url) as run:
        run.log({"loss": 1, "page": stepwell.Html("<b>1</b>")})
        run.log_artifact("weights", name="model", type="model")
        eventually(lambda: space.losses() and not stepwell.Outbox.waiting(stepwell.Project("p")))
        space.crash()
        run.log({"loss": 2})
    there = stepwell.Project("p", space.folder)
    assert (space.losses(), there.run("r").config) == ([1, 2], {"lr": 1})
    assert there.run("r").status == "finished"
    assert [each["name"] for each in there.artifacts()] == ["model"]
    assert list(space.folder.glob("media/**/*.html"))


@pytest.mark.parametrize("by", ["sync", "the next run"])
def test_a_finished_run_is_sent_again(space, by):
    with stepwell.init("p", "r", server_url=space.url) as run:
        run.log({"loss": 1})
    space.crash()
    if by == "sync":
        stepwell.sync("p")
    else:
        stepwell.init("p", "next", server_url=space.url).finish()
    assert space.losses() == [1]


def test_a_run_is_forgotten_once_the_server_has_outlived_its_uploads(space, folder, monkeypatch):
    stepwell.init("p", "r", server_url=space.url).finish()
    stepwell.sync("p")
    assert unsettled.destinations(folder, "p") == [space.server.url.rstrip("/")]
    monkeypatch.setattr(unsettled, "SETTLING_SECONDS", -1)
    stepwell.sync("p")
    assert unsettled.destinations(folder, "p") == []


def test_a_server_that_is_gone_for_good_can_be_given_up(space):
    stepwell.init("p", "r", server_url=space.url).finish()
    space.server.close()
    cli("status", "-p", "p", "--cancel")
    stepwell.sync("p")


@pytest.mark.usefixtures("url")
def test_a_server_on_a_disk_needs_none_of_this(folder):
    stepwell.init("p", "r").finish()
    assert not (folder / ".unsettled").exists()
