"""The real Trackio at the other end, and `--space` against both servers."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import stepwell
from stepwell_integrations.remote.reading import mirror
from tests.interop import peer
from tests.interop.logging_script import log_project
from tests.programs import eventually, sql
from tests.remote.stores import TOKENS, command, pending, steps

READS = """list projects
list runs -p {0}
list runs -p {0} --group g --config lr=0.1
list metrics -p {0}
list metrics -p {0} -r base
list system-metrics -p {0} -r base
list alerts -p {0}
list artifacts -p {0}
list artifacts -p {0} -r tuned
list traces -p {0} --search paris
list reports -p {0}
get project -p {0}
get run -p {0} -r base
get metric -p {0} -r base -m train/loss
get metric -p {0} -r base -m val/f1 --around 4
get snapshot -p {0} -r base --step 6
get system-metric -p {0} -r base -m fan
get alerts -p {0} -r base --level info
get artifact -p {0} --name model:best
get lineage -p {0} --name model
get trace -p {0} --trace-id chat
get report -p {0} -r base --report report
query project -p {0} --sql "SELECT step, metrics, NULL, 0.5 FROM metrics\""""

_SERVE = """
import socket, uvicorn
from trackio.server import build_starlette_app_only
app, token = build_starlette_app_only()
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}?write_token={token}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
"""


@pytest.fixture(scope="module")
def trackio_server(tmp_path_factory):
    """Its address, with the token, and its data folder."""
    folder = tmp_path_factory.mktemp("trackio-server") / "data"
    options = {"env": peer.environment(folder), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([peer.PYTHON, "-c", _SERVE], **options) as process:
        yield process.stdout.readline().strip(), folder
        process.kill()


def assert_reads_as_on_disk(space, folder, project):
    for line in READS.format(project).splitlines():
        for form in (["--json"], []):
            arguments = [*shlex.split(line), *form]
            there, here = (
                re.sub(r"\(.* ago\)", "", command(*arguments, *place).stdout)
                for place in (["--space", space, "--dir", "elsewhere"], ["--dir", folder])
            )
            assert there == here, line
            assert len(there) > 1, line
    download = ["--name", "model", "--download", "got", "--dir", "elsewhere"]
    command("--space", space, "get", "artifact", "-p", project, *download)
    assert Path("got/weights.txt").read_text() == "w1"
    for wrong, words in (
        ("list runs -p nothing", "No project 'nothing'"),
        (f"get run -p {project} -r bsae", "Did you mean 'base'"),
        (f"query project -p {project} --sql SELECT(nonsense)", "no such column"),
    ):
        with pytest.raises(stepwell.StepwellError, match=words):
            command(*wrong.split(), "--space", space)


def test_space_reads_our_server_with_a_viewers_token(server, served, monkeypatch):
    monkeypatch.setenv("STEPWELL_DIR", str(served))
    log_project(stepwell, "p")
    with pytest.raises(stepwell.StepwellError, match="needs a valid token"):
        command("list", "projects", "--space", server.url)
    assert_reads_as_on_disk(f"{server.url}?token={TOKENS.read}", served, "p")
    assert command("--space", server.url, "delete", "-p", "p").exit_code == 2


def test_we_log_to_a_trackio_server_and_read_it(trackio_server, folder, monkeypatch):
    address, theirs = trackio_server
    monkeypatch.setenv("TRACKIO_SERVER_URL", address)
    log_project(stepwell, "ours")
    assert pending() == []
    for query in (
        "log_id, step, json(CAST(metrics AS TEXT)) FROM metrics",
        "log_id, timestamp FROM system_metrics",
        "alert_id, timestamp, title, level FROM alerts",
        "id FROM traces",
        "run_name, direction FROM run_artifact_links",
    ):
        stored = (sql(each / "ours.db", f"SELECT {query} ORDER BY 1") for each in (theirs, folder))
        assert next(stored) == next(stored) != []
    for picture in (folder / "media").rglob("*.png"):
        assert (theirs / picture.relative_to(folder)).read_bytes() == picture.read_bytes()
    monkeypatch.setattr(mirror, "_PAGE", 4)
    assert_reads_as_on_disk(address.partition("?")[0], theirs, "ours")


def test_a_trackio_server_gets_later_configs_and_lets_a_run_resume(trackio_server, tmp_path):
    address, theirs = trackio_server
    with stepwell.init("later", "r", {"lr": 1}, server_url=address) as run:
        run.log({"loss": 1})
        eventually(lambda: steps(theirs, "later"))
        run.config["lr"] = 2
    with stepwell.init(
        "later", "r", resume="must", server_url=address, dir=tmp_path / "b"
    ) as again:
        assert (again.id, again.step, again.config) == (run.id, 1, {"lr": 2})
        again.config["more"] = 3
    assert stepwell.Project("later", theirs).run("r").config == {"lr": 2, "more": 3}
    assert steps(theirs, "later") == [0]


def test_trackios_refusal_of_a_token_is_permanent(trackio_server, capsys):
    with stepwell.init("barred", server_url=f"{trackio_server[0]}-wrong") as run:
        for _ in range(500):
            run.log({"loss": 1})
    assert capsys.readouterr().err.count("write_token is required") == 1
    assert pending()[0]["rows"] >= 500


def test_an_unchanged_trackio_logs_to_our_server_and_reads_it(server, served, folder):
    source = f"""
        import os
        from tests.interop.logging_script import log_project
        os.environ["TRACKIO_SERVER_URL"] = "{server.url}?write_token={TOKENS.write}"
        log_project(trackio, "my.p")
        __import__("shutil").rmtree("data/artifacts")
        run = trackio.init("my.p", name="base", resume="must", auto_log_cpu=False)
        trackio.log({{"epoch": 9}})
        fetched = Path(run.use_artifact("model:best").download(), "weights.txt").read_text()
        trackio.finish()
        space = "--space {server.url}?write_token={TOKENS.read}"
        result = [fetched] + [ask(f"{{space}} {{line}} --project my.p") for line in (
            "list runs", "get run --run base", "get metric --run base --metric epoch",
            "get snapshot --run base --step 1", "get system-metric --run base", "list alerts",
            "list reports", "list traces", "list artifacts", "get artifact --name model",
            "get project", "query project --sql SELECT(count(*))AS[n]FROM[metrics]",
        )]
    """
    fetched, runs, base, epochs, snapshot, system, alerts, reports, traces, *rest = peer.trackio(
        folder, source
    )
    assert (fetched, runs["runs"]) == ("w1", ["base", "tuned", "prepare"])
    assert (base["config"]["lr"], base["num_logs"]) == (0.1, 10)
    assert [(each["step"], each["value"]) for each in epochs["values"]][-2:] == [(4, 2), (8, 9)]
    assert snapshot["metrics"]["train/loss"][0]["value"] == 0.5
    assert system["system_metrics"][0]["fan"] == 3
    assert alerts["alerts"][0]["title"] == "Plateau"
    assert reports["reports"][0]["content"] == "# Title"
    assert traces["traces"][0]["metadata"] == {"reward": 1.0}
    listed, version, summary, counted = rest
    assert [each["name"] for each in listed["artifacts"]] == ["data", "model"]
    assert version["aliases"] == ["best", "latest"]
    assert (summary["num_runs"], counted["rows"]) == (3, [{"n": 11}])

    project = stepwell.Project("my.p", served)
    assert project.run("base").group == "g"
    assert json.dumps(project.series("base", "train/loss")["value"][-1].as_py()) == "NaN"
    [picture] = project.points("base", "picture/file_path")["picture/file_path"]
    assert (served / "media" / picture["value"]).read_bytes().startswith(b"\x89PNG")
    assert (served / "media/my.p/files/weights.txt").read_text() == "w1"
    users = [link["run"] for link in project.artifact_links() if link["direction"] == "input"]
    assert users == ["tuned", "base"]
