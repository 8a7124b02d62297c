import click
import pytest
from click.testing import CliRunner

import stepwell
from stepwell.api import syncing
from stepwell.cli import sync
from stepwell.kernel.hooks.host import Plugin


class Places:
    def __init__(self):
        self.sent = []

    def publish(self, project, shelf, loud):
        self.sent.append((project.name, shelf, loud))
        return shelf

    def send_waiting(self, project, depot):
        if project.name == "down":
            raise stepwell.StepwellError("Its server is down.")
        self.sent.append((project.name, depot))

    @stepwell.hookimpl
    def stepwell_sync_targets(self):
        shelf = [click.Option(["--shelf"]), click.Option(["--loud"], is_flag=True)]
        return [
            stepwell.SyncTarget(self.publish, shelf),
            stepwell.SyncTarget(self.send_waiting, [click.Option(["--depot"])], default=True),
        ]


@pytest.fixture
def places(monkeypatch):
    plugin, places = Plugin("places", "test"), Places()
    plugin.register(places)
    monkeypatch.setattr(syncing, "installed_plugins", lambda: [plugin])
    for name in "ab":
        stepwell.init(name, auto_log_cpu=False).finish()
    return places


def test_an_option_chooses_its_target_on_the_command_line_and_in_python(places):
    result = CliRunner().invoke(sync.sync, ["-p", "a", "--shelf", "top"], catch_exceptions=False)
    assert result.stdout == "Sent to top\n"
    assert stepwell.sync(project="b", shelf="low", loud=True, run_in_background=True) == "low"
    assert places.sent == [("a", "top", None), ("b", "low", True)]


def test_a_plain_sync_reaches_every_project_though_one_fails(places):
    assert "Nothing is waiting" in CliRunner().invoke(sync.sync, []).stderr
    for name in ("down", "z"):
        stepwell.init(name, auto_log_cpu=False).finish()
    with pytest.raises(stepwell.StepwellError, match="'down': Its server is down"):
        stepwell.sync()
    assert [name for name, _ in places.sent] == ["a", "b", "a", "b", "z"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shelf": "top"}, "--shelf needs a project"),
        ({"project": "a", "loud": True}, "'loud' applies only with --shelf"),
        ({"project": "a", "shelve": "top"}, "Did you mean 'shelf'"),
    ],
)
def test_a_mistake_sends_nothing(places, options, words):
    with pytest.raises(stepwell.UsageError, match=words):
        stepwell.sync(**options)
    assert not places.sent
