import json
import os
import pickle
import re
import shutil
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner

import stepwell
from stepwell.cli.root import root
from stepwell.kernel.tracking import live_run
from stepwell.plugin_api import editing
from stepwell_integrations.adapters import RunLink
from stepwell_integrations.lake import background, catalog, encoding, layout, states, writer
from stepwell_integrations.lake.exporting import export
from stepwell_integrations.lake.sending import Sender
from stepwell_integrations.lake.store import Store
from stepwell_integrations.remote import retries
from tests import programs
from tests.lake import nodes
from tests.lake.nodes import globbed, logged, run_in
from tests.lake.relay import Relay
from tests.layouts import seaweed
from tests.programs import eventually


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with seaweed.serve(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@pytest.fixture(scope="module", autouse=True)
def early_start(request):
    """SeaweedFS holds up writes in its first 15 seconds, so the tests on it come last."""
    with suppress(pytest.skip.Exception):
        request.getfixturevalue("port")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(background, "INTERVAL", 0.1)
    monkeypatch.setattr(retries, "PATIENCE", 0.1)
    monkeypatch.setattr(background, "_FIRST_LOOK", 0.1)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def lake():
    return Store("lake")


def init(node="a", lake="lake", **options):
    return stepwell.init("p", dir=node, lake=lake, auto_log_cpu=False, **options)


def log(values, node="a", **options):
    with init(node, **options) as run:
        for value in values:
            run.log({"x": value})
    return run


def ask(query, table="metrics"):
    return duckdb.sql(f"WITH t AS (FROM 'lake/{table}/*/*/*.parquet') {query}").fetchall()


def waiting(node="a"):
    return json.loads(CliRunner().invoke(root, ["status", "--dir", node, "--json"]).stdout)[
        "pending"
    ]


def test_a_run_shows_while_it_runs_and_ends_as_one_file(lake, monkeypatch):
    monkeypatch.setenv("STEPWELL_LAKE", "lake")
    with init(lake=None, id="r", config={"lr": 0.1}) as run:
        for step in range(3):
            run.log({"x": step})
            eventually(lambda count=step + 1: len(logged(lake, files=globbed)) == count)
        assert (run_in(lake, "r").status, len(globbed(lake, "metrics", "p", "r"))) == ("running", 3)
        trace = stepwell.Trace([{"role": "user", "content": "hi"}])
        run.log({"page": stepwell.Html("<p>"), "chat": trace})
        run.alert("Done")
        run.summary["best"] = 2
    assert ask("SELECT status, config->>'lr', summary->>'best' FROM t", "runs") == [
        ("finished", "0.1", "2")
    ]
    assert len(globbed(lake, "metrics", "p", "r")) == 1
    assert logged(lake) == [(0, 0), (1, 1), (2, 2)]
    assert ask("SELECT title FROM t", "alerts") + ask("SELECT key FROM t", "traces") == [
        ("Done",),
        ("chat",),
    ]
    [(path,)] = ask("SELECT json->>'$' FROM t WHERE key = 'page/file_path'")
    assert "<p>" in Path("lake/media", path).read_text()
    assert catalog.runs(lake, "p")[0].summaries
    assert waiting() == []
    assert stepwell.Project("p", "a").export("lake", "partitioned") == []


@pytest.mark.parametrize("call", ["put", "delete", "move"])
def test_a_sender_that_dies_at_any_request_shows_no_row_twice_and_loses_none(call, monkeypatch):
    Path("blocked").touch()
    with init(lake="blocked", id="r") as run:
        run.log({"x": 0})
    Path("blocked").unlink()
    for value in (1, 2):  # later rows of one writer, as a live run would add them
        with stepwell.Intake("p", "a") as intake, intake.run("r", run.name) as more:
            more.add_rows([value], [value], [{"x": value}], [f"{'a' * 16}-{value:012d}"])
        with monkeypatch.context() as patch:
            patch.setattr(writer.RunWriter, "tidy", lambda *_: None)
            stepwell.Project("p", "a").export("blocked", "partitioned")
    shutil.copytree("blocked", "start")
    store, real, expected = Store("blocked"), getattr(Store, call), [(0, 0), (1, 1), (2, 2)]
    shutil.copytree("a", "node")
    for last in range(3):
        calls = iter(range(last))

        def dying(*arguments, calls=calls):
            real(*arguments)
            if next(calls, None) is None:
                raise OSError("gone")

        with monkeypatch.context() as patch:
            patch.setattr(Store, call, dying)
            CliRunner().invoke(root, ["sync", "--dir", "a"])
        seen = logged(store, files=globbed)
        assert (logged(store), len(set(seen))) == (expected, len(seen))
        stepwell.sync(dir="a")
        assert logged(store, files=globbed) == expected
        assert len(globbed(store, "metrics", "p", "r")) == 2
        for used, fresh in (("blocked", "start"), ("a", "node")):
            shutil.rmtree(used)
            shutil.copytree(fresh, used)


def test_steps_follow_a_rewind_and_a_fork_on_other_nodes(lake):
    log(range(10), id="r", name="first", config={"lr": 1}, tags=["t"])
    log([30, 40], "b", id="r", resume="must", from_step=3)
    third = log([50], "c", name="first", resume="must")
    assert (third.id, dict(third.config), list(third.tags)) == ("r", {"lr": 1}, ["t"])
    assert logged(lake, "r").count((5, 50)) == 1
    log([60], "d", id="f", fork_from=("first", 4))
    assert (logged(lake, "f"), run_in(lake, "f").parent_id) == ([(5, 60)], "r")


def test_a_run_that_moves_keeps_its_summary_and_a_part_of_it_is_not_ranked_as_whole(capsys):
    log([7], "z", id="parent")
    with init("a", id="r", fork_from=("parent", 0)) as run:
        run.define_metric("acc", summary="max")
        run.log({"acc": 0.9})
        run.log({"acc": 0.5, "loss": 2})
    with init("b", id="r", resume="must") as run:
        assert dict(run.summary) == {"x": 7, "acc": 0.9, "loss": 2}
        run.log({"acc": 0.6, "loss": 1})
        assert (run.summary["acc"], run.summary["loss"]) == (0.9, 1)
        run.log({"acc": 0.95})
        assert run.summary["acc"] == 0.95
    assert "lacks" not in capsys.readouterr().err
    stepwell.Project("p", "b").top("acc")
    assert "earlier attempts are not here" in capsys.readouterr().err
    stepwell.import_runs("lake", "p", dir="b")
    stepwell.Project("p", "b").top("acc")
    assert "earlier attempts" not in capsys.readouterr().err


def test_a_fork_takes_its_ancestors_along(lake):
    log([1, 2], id="parent", lake="")
    log([3], id="child", fork_from=("parent", 0))
    assert logged(lake, "parent") == [(0, 1), (1, 2)]
    assert (run_in(lake, "parent").status, waiting()) == ("finished", [])


def test_processes_of_one_run_need_no_lock_between_machines(lake):
    runs = [init(node, id="r", resume="allow", reinit="create_new") for node in "aab"]
    for step in range(60):
        for value, run in enumerate(runs):
            run.log({"x": value}, step=step)
        time.sleep(0.01)
    for run in runs:
        run.finish()
    assert logged(lake, files=globbed) == [(s, v) for s in range(60) for v in range(3)]
    assert ask("SELECT status, attempts FROM t", "runs") == [("finished", 3)]


def test_later_edits_reach_the_lake(lake):
    log([1], id="r", name="old")
    log([2], "b", id="r", resume="must")
    project = stepwell.Project("p", "a")
    project.rename_run("old", "new")
    project.tag_run("new", add=["best"])
    assert [each["state"] for each in waiting()] == [True]
    stepwell.sync(dir="a")
    assert ask("SELECT run_name, tags, attempts FROM t", "runs") == [("new", ["best"], 2)]
    assert ask("SELECT run_name, count(*) FROM t GROUP BY 1") == [("new", 2)]


def test_artifacts_are_numbered_and_found_across_nodes(capsys):
    for node in "ab":
        Path("weights").write_text(node)
        with init(node) as run:
            run.log_artifact("weights", "model", "model", aliases=[f"of-{node}"])
    assert "model:v0 is model:v1 in" in capsys.readouterr().err
    second = stepwell.Project("p", "b")
    digests = [stepwell.Project("p", node).artifact("model").digest for node in "ba"]
    with pytest.raises(stepwell.UsageError, match="{} here and model:{} in".format(*digests)):
        second.alias_artifact("model:v0", "live")
    with pytest.raises(stepwell.NotFoundError, match="No version 'v2'"):
        second.alias_artifact("model:v2", "live")
    with pytest.raises(stepwell.NotFoundError, match="is only in"):
        stepwell.Project("p", "a").alias_artifact("model:v1", "live")
    second.alias_artifact("model:v1", "second")
    stepwell.sync(dir="b")
    stepwell.Project("p", "a").alias_artifact("model:v0", "live")
    stepwell.sync(dir="a")
    with init("c") as run:
        for spec, content in (
            ("model:live", "a"),
            ("model", "b"),
            ("model:v0", "a"),
            ("model:of-b", "b"),
            ("model:second", "b"),
        ):
            assert Path(run.use_artifact(spec).download(), "weights").read_text() == content
        with pytest.raises(stepwell.NotFoundError):
            run.use_artifact("model:v2")
    query = "SELECT direction, version FROM t ORDER BY ALL"
    assert ask(query, "artifacts") == [("input", 0), ("input", 1), ("output", 0), ("output", 1)]


def test_a_damaged_file_is_noticed_and_can_be_sent_again(lake):
    log([n / 7 for n in range(500)], id="r")
    [file] = layout.data_files(lake, "metrics")
    content = bytearray(lake.get(file.name))
    content[len(content) // 2] ^= 1
    lake.put(file.name, bytes(content))
    with pytest.raises(stepwell.StoreError, match="damaged"):
        encoding.read_records(lake, file)
    with stepwell.Project("p", "a").snapshot() as snapshot:
        export(snapshot, "lake", force=True)
    assert logged(lake) == [(n, n / 7) for n in range(500)]


def test_a_pickled_adapter_holds_no_keys():
    link = RunLink("p", lake="s3://key:hush/hush@runs/p?endpoint_override=127.0.0.1:1&region=r")
    pickled = pickle.dumps(link)
    assert b"hush" not in pickled
    kept = pickle.loads(pickled).options["lake"]
    assert kept == "s3://runs/p?endpoint_override=127.0.0.1:1&region=r"


def test_a_url_that_lost_a_slash_is_not_taken_for_a_folder():
    with pytest.raises(stepwell.UsageError, match="starts with s3://"):
        init(lake=Path("s3://bucket/runs"))
    log([1])
    with pytest.raises(stepwell.UsageError, match="starts with s3://"):
        stepwell.Project("p", "a").export("s3:/bucket/runs", "partitioned")
    assert not Path("s3:").exists()


def test_an_id_that_another_node_has_used_is_refused(lake):
    log([1], id="r")
    with pytest.raises(stepwell.UsageError, match="the id 'r' exists"):
        init("b", id="r")
    assert (stepwell.project_names(Path("b")), logged(lake)) == ([], [(0, 1)])


def test_a_lake_that_is_slow_to_answer_points_the_id_out_later(lake, capsys, monkeypatch):
    log([1], id="r")
    log([2], "b", id="r", resume="must")
    stepwell.Project("p", "a").rename_run("r", "renamed")
    stepwell.sync("p", dir="a")
    assert "already has" not in capsys.readouterr().err
    monkeypatch.setattr(retries, "_MOMENT", 0.01)
    monkeypatch.setattr(catalog, "found_for", lambda *_: time.sleep(600))
    with init("c", id="r") as run:
        run.log({"x": 3})
        eventually(lambda: len(logged(lake)) == 3)
    assert capsys.readouterr().err.count("already has a run with the id 'r'") == 1


def test_a_sign_of_life_that_was_slow_to_land_is_sent_again(lake, monkeypatch):
    """Its time in the lake would tell the next node that this one's clock is behind."""
    put, delays = Store.put, [0.3]

    def slow_at_first(store, name, content):
        time.sleep(delays.pop() if delays else 0)
        put(store, name, content)

    monkeypatch.setattr(background, "_FIRST_LOOK", 600)
    with init(id="r", capture_console=False, save_code=False) as run:
        run.flush()
        monkeypatch.setattr(Store, "put", slow_at_first)
        (sender := Sender(*stepwell.Outbox.waiting(stepwell.Project("p", "a")), lake)).announce()
        [first] = states.of_run(lake, "p", "r")
        with monkeypatch.context() as patch:
            patch.setattr(states, "gist", lambda records: sender._told[0])  # no news
            sender.announce()
        assert [each.modified > first.modified for each in states.of_run(lake, "p", "r")] == [True]


def test_a_run_that_ends_at_exit_sends_its_summaries(lake):
    programs.python(nodes.PRELUDE + "init(id='r').log({'x': 1})", "lake", "a", "20")
    assert catalog.runs(lake, "p")[0].summaries


def test_an_export_of_a_copy_leaves_a_live_nodes_rows_to_it(lake, monkeypatch):
    monkeypatch.setattr(background, "INTERVAL", 600)
    with init(id="r") as run:
        eventually(lambda: run_in(lake, "r"))
        run.log({"x": 0})
        run.flush()
        [outbox] = stepwell.Outbox.waiting(stepwell.Project("p", "a"))
        (sender := Sender(outbox, lake)).send_rows()
        run.log({"x": 1})
        run.flush()
        result = CliRunner().invoke(root, ["import", "a/p.db", "-p", "p", "--dir", "copy"])
        assert result.exit_code == 0, result.output
        stepwell.Project("p", "copy").export("lake", "partitioned")
        run.log({"x": 2})
        run.flush()
        sender.send_rows()
        assert logged(lake, "r", files=globbed) == [(0, 0), (1, 1), (2, 2)]
    assert run_in(lake, "r").status == "finished"


@pytest.mark.parametrize("named", [{}, {"lake": "lake"}])
def test_a_view_saved_later_is_sent_by_sync(named):
    log([1])
    view = editing.Revision(None, {"page": "runs"})
    editing.revise_section(project := stepwell.Project("p", "a"), "views", {"view:mine": view})
    with pytest.raises(stepwell.UsageError, match=r"not for .*typo"):
        stepwell.sync("p", dir="a", lake="typo")
    stepwell.sync("p", dir="a", **named)
    assert CliRunner().invoke(root, ["import", "lake", "-p", "p", "--dir", "b"]).exit_code == 0
    assert stepwell.Project("p", "b").section("views") == project.section("views") != {}
    assert not Path("typo").exists()


def test_a_run_goes_to_one_place(monkeypatch):
    with pytest.raises(stepwell.UsageError, match="server_url= or lake=, not both"):
        init(server_url="http://127.0.0.1:1")
    with pytest.raises(stepwell.UsageError, match="pass server_url="):
        init(lake="http://127.0.0.1:1")
    with pytest.raises(stepwell.UsageError, match="is the data folder"):
        init(lake="a")
    log([1], mode="offline")
    assert not Path("lake").exists()


def test_init_and_log_load_nothing_heavy():
    script = "init().log({'x': 1}); print({'pyarrow', 'numpy'} & set(sys.modules))"
    done = programs.python(
        nodes.PRELUDE + "background._FIRST_LOOK = 60\n" + script, "lake", "a", 20
    )
    assert (done.stdout, logged(Store("lake"))) == ("set()\n", [(0, 1)])


def test_a_run_of_an_old_export_is_resumed_with_no_row_twice(lake):
    with tarfile.open(Path(__file__).parents[1] / "formats" / "lake1.tar.gz") as archive:
        archive.extractall(filter="data")
    own = "FROM t WHERE run_id = '007'"
    about = f"SELECT run_name, config, tags, created_at::text {own}"
    [(count, last)], before = ask(f"SELECT count(*), max(step) {own}"), ask(about, "runs")
    with stepwell.init("é 1", id="007", resume="must", lake="lake", auto_log_cpu=False) as run:
        run.log({"x": 1})
    assert ask(f"SELECT count(*), max(step) {own}") == [(count + 1, last + 1)]
    assert ask(about, "runs") == before


def test_an_old_file_gives_way_to_the_exact_rows_when_they_are_exported_again(lake):
    log([1, 2], id="r", lake="")
    stepwell.Project("p", "a").export("new", "partitioned")
    [file] = layout.data_files(new := Store("new"), "metrics")
    Path(folder := "lake/metrics/project=p/run_id=r").mkdir(parents=True)
    first_row = f"FROM read_parquet('{new.path(file.name)}', hive_partitioning=false) LIMIT 1"
    duckdb.sql(f"COPY ({first_row}) TO '{folder}/{file.stream}-00000.parquet'")
    assert [each.payloads for each in nodes.run_records(lake, "p", "r")] == [['{"x":1.0}']]
    stepwell.Project("p", "a").export("lake", "partitioned")
    assert logged(lake, files=globbed) == [(0, 1), (1, 2)]
    assert next(nodes.run_records(lake, "p", "r")).payloads == ['{"x":1}', '{"x":2}']


def test_a_node_that_vanishes_reads_as_crashed_and_another_continues_its_run(port, monkeypatch):
    store = Store(url := seaweed.url(port, "spot"))
    node = programs.start(programs.skewed(3600) + nodes.ENDLESS, url, "a", 0.1, "r")
    try:
        eventually(lambda: any(f.rows > 300 for f in layout.data_files(store, "metrics")), 60)
    finally:
        node.kill()
        node.communicate()
    before = logged(store)
    assert [step for step, _ in before] == list(range(len(before)))
    assert run_in(store, "r").status == "running"
    with monkeypatch.context() as patch:
        patch.setattr("stepwell.kernel.state.runs.SILENCE", -2)
        assert [each.run.status for each in catalog.runs(store, "p")] == ["crashed"]

    # It ends without finish(), and so at exit.
    script = "run = init(id='r', resume='must', config={'more': 1}); run.log({'x': 7})"
    done = programs.python(nodes.PRELUDE + script, url, "b", 20)
    assert not re.search("yet to send|Finalize", done.stderr), done.stderr
    assert logged(store, files=globbed) == [*before, (len(before), 7)]
    run = run_in(store, "r")
    assert [each.status for each in run.attempts] == ["crashed", "finished"]
    assert (run.status, run.config) == ("finished", {"more": 1})
    assert len(globbed(store, "metrics", "p", "r")) == 2

    stepwell.sync("p", dir="a", lake=url)  # the first node's disk turns up again
    rows = programs.stored_rows("a/p.db")
    assert len(logged(store, files=globbed)) == len(rows) + 1
    assert run_in(store, "r").status == "finished"
    for file in (each for node in "ab" for each in Path(node).rglob("*") if each.is_file()):
        assert seaweed.SECRET.encode() not in file.read_bytes(), file


def test_an_outage_stalls_nothing_and_sync_sends_the_rest_once(port, capsys):
    store = Store(seaweed.url(port, "outage"))
    with Relay(port) as relay:
        run = init(lake=(url := seaweed.url(relay.port, "outage")), id="r")
        run.log({"x": 0})
        eventually(lambda: logged(store))
        relay.mode = "down"
        run.log({"x": 1})
        eventually(lambda: "Nothing is lost" in capsys.readouterr().err)
        relay.mode = "up"
        eventually(lambda: len(logged(store)) == 2)
        relay.mode = "down"
        run.log({"x": 2})
        run.finish()
        assert "has yet to send 1 row" in (said := capsys.readouterr().err)
        assert seaweed.SECRET not in said + json.dumps(waiting())
        relay.mode = "up"
        stepwell.sync("p", dir="a", lake=url)
    assert logged(store, files=globbed) == [(0, 0), (1, 1), (2, 2)]
    assert (run_in(store, "r").status, waiting()) == ("finished", [])


def test_uploads_that_keep_failing_do_not_count_as_progress(port, monkeypatch, capsys):
    monkeypatch.setattr(retries, "PATIENCE", 600)
    monkeypatch.setattr(live_run, "FINISH_TIMEOUT", 1.0)
    Path("weights").write_bytes(os.urandom(1 << 20) * 25)
    with Relay(port, fault=(1 << 20, "down")) as relay:
        run = init(lake=seaweed.url(relay.port, "failing"))
        run.log_artifact("weights", "model", "model")
        run.finish()
    assert "has yet to send 1 file" in capsys.readouterr().err
