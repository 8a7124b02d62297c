from pathlib import Path

import stepwell


def log(content, description):
    Path("file").write_text(content)
    artifact = stepwell.Artifact("model", "model", description)
    artifact.add_file("file")
    with stepwell.init("p") as run:
        run.log_artifact(artifact)


def descriptions(project):
    [artifact] = stepwell.Project(project).artifacts()
    return [version["description"] for version in artifact["versions"]]


def test_each_version_keeps_its_description_also_in_a_copy(tmp_path):
    for content, description in zip("abcde", [None, "first", None, "second", "third"], strict=True):
        log(content, description)
    assert descriptions("p") == [None, "first", "first", "second", "third"]
    log("b", "reworded")
    log("d", "reworded")
    expected = [None, "reworded", "first", "reworded", "third"]
    assert descriptions("p") == expected
    assert stepwell.Project("p").artifact("model:v2").description == "first"
    stepwell.Project("p").export(tmp_path / "site", "static")
    stepwell.import_runs(tmp_path / "site", "copy")
    assert descriptions("copy") == expected


def test_an_export_of_one_run_tells_nothing_of_other_runs_versions(tmp_path):
    for name in ("shared", "private", "last"):
        (tmp_path / "weights").write_text(name)
        with stepwell.init("p", name) as run:
            model = stepwell.Artifact("model", "model", description=f"{name} data")
            model.add_file(tmp_path / "weights")
            run.log_artifact(model, aliases=["best"])
    with stepwell.Project("p").snapshot("shared") as snapshot:
        assert "private" not in str(list(snapshot.rows("stepwell_sections")))
    stepwell.Project("p").export("tables", runs="shared")
    stepwell.import_runs("tables", "p", dir="copy")
    assert stepwell.Project("p", "copy").artifact("model:v0").description == "shared data"
