import pytest

import stepwell
from tests.programs import cli


@pytest.fixture
def project():
    for name, lr in {"a": 0.1, "b": 0.1, "c": 0.2}.items():
        stepwell.init("p", name, config={"lr": lr}).finish(exit_code=name == "b")
    return stepwell.Project("p")


def test_tag_and_delete_take_filters(project):
    cli("tag", "-p", "p", "--config", "lr=1e-1", "--add", "slow")
    assert [run.tags for run in project.runs()] == [("slow",), ("slow",), ()]
    cli("delete", "-p", "p", "--tag", "slow", "--status", "failed", "--yes")
    assert [run.name for run in project.runs()] == ["a", "c"]


@pytest.mark.parametrize("nothing", ["--tag=nonesuch", "--tag=", "--group="])
def test_filters_that_match_nothing_delete_nothing(project, nothing):
    cli("delete", "-p", "p", nothing, "--yes")
    assert len(project.runs()) == 3
