import io
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard, SpaceCard

import stepwell
from stepwell_integrations.hub import repository
from tests.hub.fake_hub import TOKEN, Repo
from tests.programs import cli

SPACE, DATASET = ("space", "me/site"), ("dataset", "me/runs")
TARGETS = pytest.mark.parametrize(
    ("key", "where"), [(SPACE, {"space_id": "me/site"}), (DATASET, {"dataset_id": "me/runs"})]
)


def log_more(**options):
    with stepwell.init("p", "tuned", resume="allow", auto_log_cpu=False, **options) as run:
        run.log({"train/loss": 0.125})


def test_the_command_publishes_the_static_export_as_a_private_space(hub, project):
    done = cli("sync", "--project", "p", "--space-id", "me/site")
    assert done.stdout == "Sent to me/site\n"
    assert f"to {hub.url}/spaces/me/site" in done.stderr
    assert "Warning" not in done.stderr
    space = hub.repos[SPACE]
    assert (space.visibility, space.sdk, len(space.commits)) == ("private", "static", 2)
    assert SpaceCard(space.files["README.md"].decode()).data.sdk == "static"
    project.export("site", "static")
    files = (path for path in Path("site").rglob("*") if path.is_file())
    exported = {path.relative_to("site").as_posix(): path.read_bytes() for path in files}
    assert exported.items() <= space.files.items()
    assert not any(TOKEN.encode() in content for content in space.files.values())


def test_a_dataset_has_the_layout_and_a_card(hub):
    name = "1.0, #é'[x]"
    with stepwell.init(name) as run:
        run.log({"loss": 0.5})
    assert stepwell.sync(name, dataset_id="me/runs") == "me/runs"
    dataset = hub.repos[DATASET]
    assert pq.read_table(io.BytesIO(dataset.files["metrics.parquet"]))["loss"].to_pylist() == [0.5]
    assert {"runs.json", "settings.json", "aux/configs.parquet"} <= dataset.files.keys()
    assert DatasetCard(dataset.files["README.md"].decode()).data.pretty_name == name
    assert dataset.visibility == "private"


@TARGETS
@pytest.mark.usefixtures("project")
def test_a_second_sync_uploads_only_what_changed(hub, key, where):
    where = {**where, "include": ["files"]}
    stepwell.sync("p", **where)
    repo = hub.repos[key]
    repo.files["README.md"] = b"edited on the Hub"
    hub.requests.clear()
    stepwell.sync("p", **where)
    assert {method for method, _ in hub.requests} <= {"GET", "HEAD"}
    log_more()
    saved = f"files/{stepwell.Project('p').run('base').id}/weights.txt"
    Path(stepwell.Project("p").dir, "media/p", saved).write_text("w2")  # of the same size
    stepwell.sync("p", **where)
    assert {name for name in repo.commits[-1] if not name.startswith("dashboard/")} == {
        *("metrics.parquet", "runs.json", f"media/{saved}"),
        *("aux/stepwell_attempts.parquet", "aux/stepwell_writers.parquet"),
    }
    assert repo.files["README.md"] == b"edited on the Hub"


@TARGETS
@pytest.mark.parametrize("visibility", ["public", "protected"])
@pytest.mark.usefixtures("project")
def test_an_open_repository_needs_the_flag_every_time(hub, key, where, visibility):
    stepwell.sync("p", private=False, **where)
    assert hub.repos[key].visibility == "public"
    hub.repos[key].visibility = visibility
    log_more()
    with pytest.raises(stepwell.UsageError, match=r"open to everyone\. Add --public"):
        stepwell.sync("p", force=True, **where)
    assert len(hub.repos[key].commits) == 2


@pytest.mark.usefixtures("project")
def test_the_flag_does_not_open_a_private_repository(hub, capsys):
    hub.repos[DATASET] = Repo()
    stepwell.sync("p", dataset_id="me/runs", private=False)
    assert hub.repos[DATASET].visibility == "private"
    assert "stays private" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("repo", "words"),
    [
        (Repo(sdk="static", files={"index.html": b"mine"}, commits=[[], []]), "did not put there"),
        (Repo(sdk="static", files={"photo.jpg": b""}), "did not put there"),
        (Repo(sdk="gradio"), "is a gradio Space"),
    ],
)
@pytest.mark.usefixtures("project")
def test_other_work_is_not_overwritten(hub, repo, words):
    hub.repos[SPACE] = repo
    with pytest.raises(stepwell.UsageError, match=words):
        stepwell.sync("p", space_id="me/site")
    assert {method for method, _ in hub.requests} == {"GET"}


def test_published_runs_go_only_by_force_and_take_their_media(hub, project):
    stepwell.sync("p", dataset_id="me/runs")
    project.delete_run("base")
    with pytest.raises(stepwell.UsageError, match=r"such as 'base'.*import hf://datasets/me/runs"):
        stepwell.sync("p", dataset_id="me/runs")
    assert any(name.endswith(".png") for name in hub.repos[DATASET].files)
    stepwell.sync("p", dataset_id="me/runs", force=True)
    assert not any(name.endswith(".png") for name in hub.repos[DATASET].files)


@pytest.mark.usefixtures("project")
def test_a_sync_that_breaks_off_shows_no_tables_and_is_continued(hub, monkeypatch):
    monkeypatch.setattr(repository, "_COMMIT_FILES", 3)
    hub.repos[DATASET] = dataset = Repo()
    hub.refusal = lambda method, path: 400 if "/commit/" in path and len(dataset.commits) > 1 else 0
    with pytest.raises(stepwell.StepwellError, match=r"400 \(refused on purpose\)"):
        stepwell.sync("p", dataset_id="me/runs")
    assert "metrics.parquet" not in dataset.files
    hub.refusal = lambda method, path: None
    stepwell.sync("p", dataset_id="me/runs")
    sent = [name for commit in dataset.commits for name in commit]
    assert len(sent) == len(set(sent))
    assert {name for name in sent if name.endswith(".parquet")} <= set(dataset.commits[-1])


@pytest.mark.usefixtures("project")
def test_a_commit_by_someone_else_meanwhile_is_not_overwritten(hub):
    hub.repos[DATASET] = dataset = Repo()
    hub.refusal = lambda method, path: dataset.commits.append([]) if "preupload" in path else None
    with pytest.raises(stepwell.StepwellError, match="Someone else has just changed it"):
        stepwell.sync("p", dataset_id="me/runs")


@pytest.mark.usefixtures("project")
def test_mistakes_get_one_line(hub, monkeypatch):
    def refusal(**options):
        with pytest.raises(stepwell.StepwellError) as raised:
            stepwell.sync("p", **options)
        assert "\n" not in str(raised.value)
        return str(raised.value)

    assert "USER/NAME" in refusal(space_id="site")
    assert "'docker'" in refusal(space_id="me/site", sdk="gradio")
    assert "Leave out --bucket-id" in refusal(space_id="me/site", bucket_id="me/b")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "hf auth login" in refusal(dataset_id="me/runs")
    hub.close()
    assert "Cannot reach the Hub" in refusal(dataset_id="me/runs")
    assert not hub.repos
