import json
import math
import shutil

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell import NotFoundError, Project, Trace, UsageError
from tests.programs import cli, python, sql, stored_rows


def asking(text, **options):
    return Trace([{"role": "user", "content": text}], **options)


def log_run(name, *texts):
    with stepwell.init("p", name=name) as run:
        for text in texts:
            run.log({"chat": asking(text)})


def found(*run, **choice):
    return [trace["messages"][0]["content"] for trace in Project("p").traces(*run, **choice)]


def test_traces_leave_their_row_which_stays(folder):
    with stepwell.init("p") as run:
        run.log({"loss": 1.5, "chat": asking("one", metadata={"score": math.inf})}, step=3)
        run.log({"a": [asking("two"), 7, asking("three")], "a:0": asking("four"), "n": 10**30})
        run.log({"only": asking("five")})
        run.log({"note": "trackio.trace"})
        assert set(run.summary) == {"loss", "a", "n", "note"}
    rows = [{"loss": 1.5}, {"a": [7], "n": 10**30}, {}, {"note": "trackio.trace"}]
    assert stored_rows(folder / "p.db") == list(enumerate(rows, 3))
    traces = Project("p").traces(sort="step_asc")
    places = {(trace["step"], trace["key"], trace["index"]) for trace in traces}
    assert places == {
        (3, "chat", None),
        (4, "a", 0),
        (4, "a", 2),
        (4, "a:0", None),
        (5, "only", None),
    }
    ((log_id,),) = sql(folder / "p.db", "SELECT log_id FROM metrics WHERE step = 3")
    assert traces[0]["id"] == f"{run.id}:{log_id}:chat"
    assert traces[0]["metadata"] == {"score": math.inf}


def test_traces_survive_a_kill_and_a_second_replay_doubles_none(folder):
    source = """
        import os, sqlite3, stepwell
        run = stepwell.init("p")
        run.flush()
        db = sqlite3.connect(run.data_dir / "p.db", isolation_level=None)
        db.execute("BEGIN IMMEDIATE")
        for index in range(1500):
            run.log({"chat": stepwell.Trace([{"content": f"<{index}>"}])})
        os.kill(os.getpid(), 9)
    """
    python(source, status=-9)
    shutil.copytree(folder / "journals", "copy")
    for _ in range(2):
        assert found(sort="step_asc") == [f"<{index}>" for index in range(1500)]
        assert found(search="<1499>") == ["<1499>"]
        shutil.copytree("copy", folder / "journals", dirs_exist_ok=True)


TEXTS = st.text('xyZ é"%_*\\\n日\0İ', max_size=12)


def test_search_finds_exactly_the_traces_that_contain_the_text():
    @settings(max_examples=25)
    @given(st.lists(TEXTS, min_size=1, max_size=5), st.data())
    def check(texts, data):
        logged.extend(texts)
        run.log({"k": [asking(text) for text in texts]})
        run.flush()
        wanted = texts[0][data.draw(st.integers(0, 4)) :]
        plain = {text: text.lower().replace("\0", " ") for text in (*logged, wanted)}
        expected = [text for text in logged if plain[wanted].strip() in plain[text]]
        assert sorted(found(search=wanted)) == sorted(expected)

    logged, run = [], stepwell.init("p")
    check()


def test_search_for_one_or_two_characters(monkeypatch):
    monkeypatch.setattr("stepwell.features.traces.search._COMMON", 2)
    texts = ["去东京", "东京很大", "北京", "京😀", '"京']
    log_run("r", *texts)
    for wanted in ("东京", "大", "京", "😀", '"', "南"):
        assert found(search=wanted, sort="step_asc") == [t for t in texts if wanted in t]


def test_search_stays_right_when_traces_are_deleted_or_added_behind_the_index(folder):
    log_run("first", "red apple")
    log_run("second", "green apple")
    Project("p").delete_run("second")
    log_run("third", "green pear")
    assert (found(search="apple"), found(search="green")) == (["red apple"], ["green pear"])
    # Another program puts a new trace at the last rowid.
    replace = "UPDATE traces SET id = 'x', search_text = 'plum' WHERE run_name = 'third'"
    sql(folder / "p.db", replace)
    assert found(search="plum") == ["green pear"]
    log_run("fourth", "plum jam")
    assert found(search="PLUM") == ["plum jam", "green pear"]
    assert sql(folder / "p.db", "PRAGMA integrity_check") == [("ok",)]


def test_choosing_by_run_step_and_page():
    log_run("a", "a0", "a1", "a2")
    log_run("b", "b0")
    assert found() == ["b0", "a2", "a1", "a0"]
    assert found("a", sort="step_asc", limit=1, offset=1) == ["a1"]
    assert found(step=0, sort="request_time_asc") == ["a0", "b0"]
    with pytest.raises(NotFoundError, match="Several"):
        Project("p").trace("chat")
    assert Project("p").trace("chat", "b")["run"] == "b"


def test_messages_may_be_models_and_must_be_a_list():
    message = pydantic.create_model("Message", role=str, content=str)(role="user", content="hi")
    assert Trace([message]).messages == [{"role": "user", "content": "hi"}]
    for messages in ("hi", ["hi"], {"role": "user"}, None):
        with pytest.raises(UsageError, match="list of dicts"):
            Trace(messages)


def test_the_commands_cope_with_odd_spans():
    spans = [
        {"name": "lookup", "usage": 3, "cost_usd": math.nan, "start_time": "soon", "error": "!"}
    ]
    with stepwell.init("p", name="r") as run:
        run.log({"chat": asking("Where is \x1b[2JParis?", spans=spans)})
        run.log({"chat": asking("other")})
    listed = cli("list", "traces", "-p", "p", "--search", "paris").stdout.splitlines()
    trace_id, *rest = listed[1].split("\t")
    assert (len(listed), rest) == (2, ["r", "0", "error", "Where is \\x1b[2JParis?"])
    assert "lookup\t3" in cli("get", "trace", "-p", "p", "--trace-id", trace_id).stdout
    page = cli("list", "traces", "-p", "p", "--limit", "1", "--json")
    assert len(json.loads(page.stdout)["traces"]) == 1
    assert "There are more" in page.stderr
    assert "No trace" in cli("get", "trace", "-p", "p", "--trace-id", "?", status=1).stderr
