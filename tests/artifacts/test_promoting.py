import getpass
import json
from pathlib import Path

import pytest

import stepwell
from stepwell_integrations.server.access import Tokens
from tests.artifacts.files import log_text
from tests.programs import cli
from tests.servers import call, serve


@pytest.fixture
def project():
    with stepwell.init("p", "trainer") as run:
        for number in range(3):
            Path("weights").write_text(str(number))
            run.log_artifact("weights", "model", aliases=["best"] * (number < 2))
    return stepwell.Project("p")


def history(project):
    moves = project.alias_moves("model")
    return [(each["alias"], each["previous"], each["version"], each["by"]) for each in moves]


def test_every_move_is_kept_and_no_run_is_made(project):
    assert project.alias_artifact("model:latest", "production", by="release job") == "model:v2"
    for _ in range(2):
        cli("alias", "model:v0", "production", "-p", "p")
    expected = [
        ("best", None, "v0", "run trainer"),
        ("best", "v0", "v1", "run trainer"),
        ("production", None, "v2", "release job"),
        ("production", "v2", "v0", getpass.getuser()),
    ]
    assert history(project) == expected
    assert project.artifact("model:production").version == "v0"
    assert len(project.runs()) == 1
    project.export("tables")
    stepwell.import_runs("tables", "p", dir="copy")
    assert history(stepwell.Project("p", "copy")) == expected
    project.export("site", "static")
    files = [path for path in Path("site").rglob("*sections*") if path.is_file()]
    assert not any(b"alias_moves" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("spec", "alias"), [("model:v9", "a"), ("model", "v1"), ("model", "latest")]
)
def test_a_bad_move_changes_nothing(project, spec, alias):
    with pytest.raises(stepwell.StepwellError):
        project.alias_artifact(spec, alias)
    assert len(history(project)) == 2


def test_on_a_server_it_takes_the_write_token(project, folder):
    with serve(folder, tokens=Tokens(read="r" * 24, write="w" * 24)) as server:
        asked = {"project": "p", "spec": "model:v1", "alias": "production", "by": "reader"}
        reply = call(server, "/api/stepwell_alias", asked, {"Authorization": "Bearer " + "r" * 24})
        assert reply.status in (401, 403)
        space = f"{server.url}?write_token={'w' * 24}"
        done = cli("alias", "model:v0", "production", "-p", "p", "--space", space, "--json")
    [move] = json.loads(done.stdout)["moves"][2:]
    assert (move["version"], move["by"]) == ("v0", getpass.getuser())


def test_a_move_follows_its_version_to_the_server(tmp_path):
    with serve(tmp_path / "served") as server:
        with stepwell.init("sent", server_url=server.url) as run:
            name = log_text(run, "first").name
            log_text(run, "second")
        stepwell.Project("sent").alias_artifact(f"{name}:v0", "production", by="me")
        stepwell.sync("sent")
    there = stepwell.Project("sent", tmp_path / "served")
    assert there.artifact(f"{name}:production").version == "v0"
    assert there.alias_moves(name) == stepwell.Project("sent").alias_moves(name)
