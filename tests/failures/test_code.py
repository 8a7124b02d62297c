import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import stepwell
from tests.programs import cli
from tests.servers import serve

TRAIN = """import sys, stepwell, model, scratch, local_settings
with stepwell.init("p", sys.argv[1], config={"lr": model.LR}) as run:
    import later
    print("lr", model.LR, scratch.X)
"""
MODEL = '''LR = 0.1
def client(args, token=None, password: str = "hunter22"):
    """token: the one to use."""
    url = f"https://host/?token={token}" + "&api_key=" + args.key
    return dict(api_key=args.api_key, secret=args.get(api_key="abc123"))
'''


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def git(*arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def train(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def snapshots(folder):
    return list((folder / "media").rglob("*.zip"))


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    tracked = {"src/train.py": TRAIN, "src/model.py": MODEL, "go.sh": "true\n", "gone.py": ""}
    private = {".env": "A=1", "keys/id_rsa": "k", "forced.txt": "x", "rows.csv": "1"}
    others = {"big.py": "#" * (2 << 20), "weights.bin": "\0", "conf.yaml": "password: hunter22\n"}
    write(tracked | private | others | {".gitignore": "local_*\nforced.txt\n"})
    Path("go.sh").chmod(0o755)
    Path("link.py").symlink_to(".env")
    for command in (["init"], ["add", "-f", "."], ["commit", "-m", "first"]):
        git(*command)
    Path("gone.py").unlink()
    write({"src/scratch.py": "X = 1\n", "src/local_settings.py": "", "src/later.py": ""})
    write({"src/unused.py": ""})


def test_uncommitted_code_is_kept_once_compared_and_restored(repository, folder, tmp_path):
    train("src/train.py", "a")
    count = len(snapshots(folder))
    train("src/train.py", "same")
    assert len(snapshots(folder)) == count
    write({"src/model.py": MODEL.replace("0.1", "0.25")})
    train(os.path.abspath("src/train.py"), "b")
    os.chdir(tmp_path)
    shutil.rmtree("repo")

    project = stepwell.Project("p")
    code = project.code("a")
    kept = {"train", "model", "scratch", "later"}
    assert set(code.files) == {".gitignore", "conf.yaml", "go.sh", *(f"src/{n}.py" for n in kept)}
    assert code.left_out == {
        **dict.fromkeys([".env", "keys/id_rsa"], "may hold credentials"),
        **dict.fromkeys(["forced.txt", "src/local_settings.py"], "ignored by git"),
        **{"big.py": "over 1 MB", "weights.bin": "binary", "rows.csv": "data"},
        "link.py": "a link, or no ordinary file",
    }
    redacted = MODEL.replace("hunter22", "<redacted>").replace("abc123", "<redacted>")
    assert code.files["src/model.py"].decode() == redacted
    assert code.files["conf.yaml"] == b"password: <redacted>\n"
    assert code.redacted == ["conf.yaml", "src/model.py"]

    found = json.loads(cli("diff", "a", "b", "-p", "p", "--json").stdout)
    assert found["config"] == [{"key": "lr", "a": 0.1, "b": 0.25}]
    assert (found["packages"], [each["key"] for each in found["launch"]]) == ([], ["command"])
    assert [(each["path"], each["change"]) for each in found["code"]] == [
        ("src/model.py", "modified")
    ]
    assert "\n-LR = 0.1\n+LR = 0.25\n" in cli("diff", "a", "b", "-p", "p").stdout

    restored = cli("restore", "b", "-p", "p", "--to", "new")
    assert "src/local_settings.py (ignored by git)" in restored.stderr
    assert os.access("new/go.sh", os.X_OK)
    write({"new/src/local_settings.py": ""})
    assert subprocess.check_output(restored.stdout, shell=True, text=True) == "lr 0.25 1\n"
    original, rerun = project.runs()[-2:]
    for pair in ((original, rerun), (rerun, original)):  # go.sh was not used, and is not gone
        found = project.diff(*pair)
        assert found["code"] == []
        assert "3 file(s) of the other, such as .gitignore" in " ".join(found["notes"])
    assert "not an empty" in cli("restore", "b", "-p", "p", "--to", "new", status=1).stderr


def test_each_of_many_runs_in_one_process_keeps_the_code_as_it_was_then(repository):
    write(
        {
            "src/many.py": """
import pathlib, subprocess, stepwell
from stepwell.features.code import saving
saving._COARSEST_CLOCK = 0  # the repository is new
def run(name):
    stepwell.init("p", name).finish()
run("first"), run("same")
pathlib.Path("go.sh").write_text("echo")
run("edited")
pathlib.Path("gone.py").write_text("")
run("back")
subprocess.run(["git", "add", "src/unused.py"])
run("added")
import later
run("imported")
"""
        }
    )
    train("src/many.py")
    files = {
        run.name: stepwell.Project("p").code(run).files for run in stepwell.Project("p").runs()
    }
    assert files["first"] == files["same"]
    assert files["edited"] == files["same"] | {"go.sh": b"echo"}
    assert files["back"] == files["edited"] | {"gone.py": b""}
    assert files["added"] == files["back"] | {"src/unused.py": b""}
    assert files["imported"] == files["added"] | {"src/later.py": b""}


def test_the_name_of_a_snapshot_tells_nothing_of_a_redacted_password(folder):
    for password in ("hunter22", "hunter23"):
        write({"t.py": f"import stepwell\npassword = '{password}'\nstepwell.init('p')"})
        train("t.py")
    assert len(snapshots(folder)) == 1


def test_without_git_what_ran_follows_the_run_and_goes_with_it(folder, tmp_path, monkeypatch):
    script = "import stepwell, helper; stepwell.init('p', 'r'); print('printed words')"
    write(
        {"job/t.py": script, "job/helper.py": "# hidden words", "job/c.yaml": "", "job/n.txt": ""}
    )
    with serve(tmp_path / "served") as server, monkeypatch.context() as patch:
        patch.setenv("STEPWELL_SERVER_URL", server.url)
        train("job/t.py", "--config=job/c.yaml")
    project = stepwell.Project("p")
    stepwell.import_runs(folder / "p.db", "q")
    for each in (project, stepwell.Project("p", tmp_path / "served"), stepwell.Project("q")):
        assert set(each.code("r").files) == {"job/t.py", "job/helper.py", "job/c.yaml"}
        assert each.console("r") == "printed words\n"
    project.gc(older_than=0)
    assert len(snapshots(folder)) == 2
    project.delete_run("r")
    assert len(snapshots(folder)) == 1


def test_a_damaged_snapshot_is_refused(folder):
    write({"t.py": "import stepwell; stepwell.init('p', 'r')"})
    train("t.py")
    with zipfile.ZipFile(snapshots(folder)[0], "a") as archive:
        archive.writestr("../outside.py", "")
    with pytest.raises(stepwell.StoreError, match="no path of a source file"):
        stepwell.Project("p").code("r")


def test_published_exports_hold_output_and_code_only_when_asked(tmp_path):
    write({"t.py": "import stepwell; stepwell.init('p', 'r'); print('printed', 'words')\n1 / 0"})
    subprocess.run([sys.executable, "t.py"], capture_output=True)
    project = stepwell.Project("p")
    assert "printed words" in project.alerts()[0][1].text
    for name, include in (("plain", ()), ("output", ["console"]), ("both", ["console,code"])):
        project.export(name, "static", include=include)
        files = [path for path in Path(name).rglob("*") if path.is_file()]
        tables = [pq.read_table(path).to_pylist() for path in files if path.suffix == ".parquet"]
        assert "ZeroDivisionError" in str(tables)
        held = str(tables) + str([path.read_bytes() for path in files])
        assert ("printed words" in held) == (name != "plain")
        assert any(".zip" in path.name for path in files) == (name == "both")
    with pytest.raises(stepwell.NotFoundError, match="console"):
        project.export("typo", "static", include=["consol"])
