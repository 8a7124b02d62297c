"""A run's config, summary, steps and labels are true, wherever its records have been."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import stepwell
from stepwell.plugin_api.records import register_kind
from tests.programs import sql, stored_rows
from tests.servers import serve


def logged(steps, **options):
    with stepwell.init("p", "r", resume="allow", **options) as run:
        first = run.step
        for step in steps:
            run.log({"loss": float(step)}, step)
    return first


def test_hidden_rows_set_no_step():
    logged(range(1000))
    logged(range(100, 200), from_step=100)
    assert stepwell.Project("p").run("r").last_step == 199
    assert logged([], from_step=50) == 50
    assert logged([]) == 50


def test_the_last_value_is_the_last_thing_done():
    with stepwell.init("p", "r") as run:
        run.summary["acc"] = 0.0
        run.log({"acc": 0.9, "val/loss": 1.0})
        run.summary["val"] = {"loss": 0.1}
        assert (run.summary["acc"], run.summary["val/loss"]) == (0.9, 0.1)
    stored = stepwell.Project("p").run("r")
    assert (stored.last("acc"), stored.last("val/loss")) == (0.9, 0.1)
    with stepwell.init("p", "r", resume="must") as run:
        assert (run.summary["acc"], run.summary["val/loss"]) == (0.9, 0.1)


def test_a_resumed_config_holds_no_redacted_value():
    logged([], config={"api_key": "abcd1234", "db": {"password": "hunter22", "port": 1}})
    with stepwell.init("p", "r", resume="must") as run:
        assert run.config == {"db": {"port": 1}}
    assert stepwell.Project("p").run("r").config["api_key"] == "<redacted>"


def test_a_parent_is_found_by_name_and_an_unknown_one_is_not_stored(capsys):
    logged([])
    stepwell.init("p", "child", parent="r").finish()
    stepwell.init("p", "orphan", parent="nonesuch").finish()
    project = stepwell.Project("p")
    assert [run.parent_id for run in project.runs()] == [None, project.run("r").id, None]
    assert "No run 'nonesuch'" in capsys.readouterr().err


def test_an_older_database_is_put_back_under_a_live_run(folder):
    with stepwell.init("p") as run:
        for step in range(3000):
            run.log({"i": step, "pad": "x" * 100})
            if step % 1000 == 999:
                run.flush()
            if step == 999:
                with closing(sqlite3.connect(folder / "p.db")) as db:
                    db.execute("VACUUM INTO 'older.db'")
            elif step == 1999:
                shutil.move("older.db", folder / "p.db")
    assert [row["i"] for _, row in stored_rows(folder / "p.db")] == list(range(3000))


def test_an_import_of_some_keys_then_of_all(folder):
    with stepwell.init("p", "r") as run:
        run.log({"loss": 1.0, "acc": 0.5, "val": {"loss": 2.0, "acc": 0.25}})
    stepwell.Project("p").export("narrow", keys=["loss", "val/loss"])
    for source in ("narrow", folder, "narrow"):
        stepwell.import_runs(source, "p", dir="copy")
    assert stepwell.Project("p", "copy").run("r").summary == stepwell.Project("p").run("r").summary
    assert stored_rows("copy/p.db") == stored_rows(folder / "p.db")


def test_a_plugin_declares_an_option():
    class Plugin:
        @stepwell.hookimpl
        def stepwell_init_options(self):
            return ["colour"]

    with stepwell.init("p", plugins=[Plugin()], colour="red") as run:
        assert run.options == {"colour": "red"}
    with pytest.raises(stepwell.UsageError, match="Did you mean 'colour'"):
        stepwell.init("p", plugins=[Plugin()], color="red")


def test_an_option_of_a_disabled_plugin_stops_no_run(monkeypatch):
    monkeypatch.setenv("STEPWELL_DISABLE_PLUGINS", "some")
    stepwell.init("p", colour="red").finish()
    assert len(stepwell.Project("p").runs()) == 1


def test_a_plugins_data_goes_wherever_its_run_goes(folder, tmp_path):
    with serve(tmp_path / "served") as server, serve(tmp_path / "later") as later:
        with stepwell.init("p", "r", server_url=server.url) as run:
            run.record("grades", {"n": 2**70, "page": stepwell.Html("<b>")})
            run.record("grades", {"n": 1})
            run.update_section("review", {"verdict": "good", "gone": 1})
            run.update_section("review", {}, remove=["gone"])
            run.update_section("views", {"main": [1]}, project_wide=True)
        stepwell.sync("p", server_url=later.url)
    stepwell.Project("p").export("tables")
    stepwell.import_runs("tables", "p", dir="from-tables")
    stepwell.import_runs(folder, "p", dir="from-folder")
    for place in (folder, tmp_path / "served", tmp_path / "later", "from-folder", "from-tables"):
        project = stepwell.Project("p", place)
        project.gc(older_than=0)
        assert [each.fields["n"] for each in project.records("grades", "r")] == [2**70, 1]
        assert project.section("review", "r") == {"verdict": "good"}
        assert len(list(project.dir.rglob("*.html"))) == (place != "from-tables")
        project.delete_run("r")
        assert sql(project.dir / "p.db", "SELECT * FROM stepwell_records") == []
        assert (list(project.dir.rglob("*.html")), project.section("views")) == ([], {"main": [1]})


@pytest.mark.parametrize("kind", ["metrics", "change", "m", "a\tb", 3])
def test_a_plugin_cannot_pass_its_records_off_as_ours(kind):
    with stepwell.init("p") as run, pytest.raises(stepwell.UsageError):
        run.record(kind, {})


@pytest.mark.parametrize("format", ["static", "html", "parquet"])
def test_a_published_export_holds_only_public_records(format):
    register_kind("shown", public=True)
    with stepwell.init("p") as run:
        run.record("shown", {"page": stepwell.Html("for all")})
        run.record("unregistered", {"page": stepwell.Html("for us")})
    stepwell.Project("p").export("out", format)
    if format == "html":
        text = Path("out/p.html").read_text()
        assert (len(set(re.findall(r"[0-9a-f]{32}\.html", text)))) == 1
    else:
        kinds = pq.read_table(*Path("out").rglob("*stepwell_records.parquet"))["kind"].to_pylist()
        assert sorted(kinds) == ["shown", "unregistered"][: 1 + (format == "parquet")]
        assert len(list(Path("out").glob("media/*/*/*.html"))) == (format == "static")


@pytest.mark.parametrize("word", ["NaN", "Infinity"])
def test_a_word_that_spells_a_float_stays_text_where_only_text_belongs(word):
    with stepwell.init("p", word, group=word, tags=[word], notes=word) as run:
        run.record_provenance({"limit": word})
        run.log({"chat": stepwell.Trace([{"role": "assistant", "content": word}])})
    stepwell.Project("p").export("lake", "partitioned")
    stepwell.import_runs("lake", "p", dir="copy")
    for project in (stepwell.Project("p"), stepwell.Project("p", "copy")):
        [run] = project.runs(tag=word)
        assert (run.name, run.group, run.tags, run.notes) == (word, word, (word,), word)
        assert run.provenance["limit"] == project.traces()[0]["messages"][0]["content"] == word
        assert project.runs_table()["tags"].to_pylist() == [[word]]
