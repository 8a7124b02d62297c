import json
import math
import random
import shutil
import sqlite3
from contextlib import closing
from operator import itemgetter
from statistics import mean

import numpy as np
import pytest

import stepwell


def log(run, step, rows, columns=("prompt", "reward")):
    run.log({"eval": {"answers": stepwell.Table(list(columns), rows)}}, step)


def test_tables_are_read_across_steps_attempts_and_forks():
    with stepwell.init("p", "a") as run:
        log(run, 0, [["hi", 1], ["bye", 0]])
        log(run, 1, [["replaced", 0]])
        run.log({"eval": {"answers": stepwell.Markdown("not a table")}}, 2)
    with stepwell.init("p", "a", resume="must", from_step=1) as run:
        log(run, 1, [["hi", 0.5]])
    with stepwell.init("p", "b", fork_from=("a", 0)) as run:
        log(run, 1, [["hi", 7]], ["prompt", "step"])
        log(run, 2, [])
    project = stepwell.Project("p")
    found = project.logged_table("eval/answers").drop_columns("run_id")
    assert list(zip(*found.to_pydict().values(), strict=True)) == [
        ("a", 0, "hi", 1, None),
        ("a", 0, "bye", 0, None),
        ("a", 1, "hi", 0.5, None),
        ("b", 0, "hi", 1, None),
        ("b", 0, "bye", 0, None),
        ("b", 1, "hi", None, 7),
    ]
    assert found.column_names[-1] == "table/step"
    assert project.logged_table("eval/answers", "a").num_rows == 3
    with pytest.raises(stepwell.NotFoundError, match="'eval/answers'"):
        project.logged_table("answers")


PROMPTS = [f"Question {number}" for number in range(40)]
CELLS = [
    *(0, 1, -3, 0.5, 0.95, math.nan, math.inf, -math.inf, True, None, "n/a", "Über", "", "1"),
    *(2**53 + 1, 2**53, 2**63 - 1, -(2**63), 2**70, 2**70 + 1, -(2**70), [1, "Zebra"]),
]


def is_number(cell):
    return isinstance(cell, int | float)


@pytest.fixture
def rows():
    """Two runs that take turns, with over a block of rows, and a column that comes late."""
    rng, rows = random.Random(0), {"a": [], "b": []}
    runs = {name: stepwell.init("p", name, reinit="create_new") for name in rows}
    for step in range(12):
        for name, run in runs.items():
            table = [
                {"prompt": rng.choice(PROMPTS), "reward": rng.random(), "odd": rng.choice(CELLS)}
                | ({"late": f"{rng.random()} word"} if step > 5 else {})
                for _ in range(5000 if step == 7 else 30)
            ]
            run.log({"t": stepwell.Table(data=table)}, step)
            rows[name] += [{"run_name": name, "step": step, "late": None} | row for row in table]
    for run in runs.values():
        run.finish()
    return rows["a"] + rows["b"]


def rewards(project, **choice):
    return project.logged_table("t", **choice)["reward"].to_pylist()


def test_filters_and_searches_take_each_cell_for_what_it_is(rows):
    project = stepwell.Project("p")
    cases = {
        "reward>0.9": lambda r: r["reward"] > 0.9,
        "odd > 0.9 and step<=7": lambda r: is_number(r["odd"]) and r["odd"] > 0.9 and r["step"] < 8,
        f"odd={2**53 + 1}": lambda r: r["odd"] == 2**53 + 1,
        f"odd>{2**70}": lambda r: r["odd"] in (2**70 + 1, math.inf),
        "odd<-2.5": lambda r: is_number(r["odd"]) and r["odd"] < -2.5,
        "odd=1": lambda r: r["odd"] in (1, "1"),
        'odd="1"': lambda r: r["odd"] == "1",
        'odd=""': lambda r: r["odd"] == "",
        "odd=true": lambda r: r["odd"] is True,
        "odd=nan": lambda r: r["odd"] != r["odd"],
        "odd!=null late=none": lambda r: r["odd"] is not None and r["late"] is None,
        'odd>="n"': lambda r: r["odd"] in ("n/a", "Über"),
        'prompt="Question 1" run_name!=a': lambda r: r["prompt"][9:] + r["run_name"] == "1b",
        'prompt~"ION 1" odd!~üB': lambda r: r["prompt"][9] == "1" and r["odd"] != "Über",
        "zebra WORD": lambda r: type(r["odd"]) is list and r["late"],
        str(2**70 + 1): lambda r: r["odd"] == 2**70 + 1,
    }
    for where, holds in cases.items():
        expected = [row["reward"] for row in rows if holds(row)]
        assert expected, where
        assert rewards(project, where=where) == expected, where
    assert rewards(project, search=" tion 39 ") == rewards(project, where='prompt="Question 39"')
    assert project.logged_table("t", search=".*").schema.field("prompt").type == "string"


@pytest.mark.parametrize("column", ["odd", "late", "prompt", "reward", "step"])
def test_numbers_sort_before_text_and_gaps_come_last(rows, column):
    project = stepwell.Project("p")
    for sign in "+-":
        expected = []
        for belongs, key in [
            (lambda cell: is_number(cell) and cell == cell, lambda cell: cell),
            (lambda cell: type(cell) in (str, list), lambda c: c if type(c) is str else "1\nZebra"),
            (lambda cell: cell != cell, bool),
            (lambda cell: cell is None, bool),
        ]:
            own = [(key(row[column]), row["reward"]) for row in rows if belongs(row[column])]
            expected += [each for _, each in sorted(own, key=itemgetter(0), reverse=sign == "-")]
        assert rewards(project, sort=sign + column) == expected
        for start in (0, 900, len(rows) - 20):
            found = rewards(project, sort=sign + column, offset=start, limit=50)
            assert found == expected[start : start + 50]


def test_a_page_has_cells_as_they_were_logged(rows):
    page = stepwell.Project("p").logged_page("t", "b", where="step=7", limit=300)
    expected = [[row[name] for name in page.columns[1:]] for row in rows if row["step"] == 7]
    assert repr([row[1:] for row in page.rows]) == repr(expected[5000:5300])
    assert (page.matched, page.total) == (5000, len(rows) // 2)


def test_a_column_takes_the_type_that_holds_every_value():
    with stepwell.init("p") as run:
        names = ["number", "id", "mixed", "chat"]
        image = stepwell.Image(np.zeros((2, 2)), caption="A cat")
        run.log({"t": stepwell.Table(names, [[1, 2**60 + 1, 2**60 + 1, [{"content": "hi"}]]])})
        run.log({"t": stepwell.Table(names, [[math.inf, None, 1.0, image]])})
    project = stepwell.Project("p")
    found = project.logged_table("t").to_pydict()
    assert repr([found[name] for name in names[:3]]) == repr(
        [[1.0, math.inf], [2**60 + 1, None], [str(2**60 + 1), "1.0"]]
    )
    assert [json.loads(found["chat"][0]), json.loads(found["chat"][1])["caption"]] == [
        [{"content": "hi"}],
        "A cat",
    ]
    searches = {"a CAT": 1, "hi": 1, "content": 0, "trackio": 0, "png": 0}
    assert {text: project.logged_page("t", search=text).matched for text in searches} == searches


@pytest.mark.parametrize(
    ("choice", "told"),
    [
        ({"where": "rewrd>1"}, "Did you mean 'reward'"),
        ({"where": "reward>9 rewrd>1"}, "Did you mean 'reward'"),
        ({"sort": "-rewrd", "limit": 0}, "Did you mean 'reward'"),
        ({"where": "reward>"}, "cannot be read"),
        ({"where": 'prompt="open'}, "cannot be read"),
        ({"where": "reward>high"}, "needs a number"),
        ({"where": "reward>1 or reward<0"}, "has no `or`"),
        ({"where": "a " * 40}, "at most 32"),
        ({"search": "a" * 20_000}, "at most 10,000"),
        ({"offset": -1}, "negative"),
        ({"where": 5}, "is text"),
    ],
)
def test_a_mistake_is_named(choice, told):
    with stepwell.init("p") as run:
        log(run, 0, [["hi", 1]])
    with pytest.raises(stepwell.StepwellError, match=told):
        stepwell.Project("p").logged_table("eval/answers", **choice)


def test_the_cache_follows_the_database_and_may_be_damaged_or_deleted(rows, folder):
    project = stepwell.Project("p")
    expected = [row["reward"] for row in rows if row["reward"] > 0.5]
    assert rewards(project, where="reward>0.5") == expected
    cache = folder / "cache/p/tables"
    for file in cache.glob("*/*"):
        line, _, body = file.read_bytes().partition(b"\n")
        file.write_bytes(line + b"\n" + body[::-1])
    assert rewards(project, where="reward>0.5") == expected
    shutil.rmtree(cache)
    cache.touch()  # so that nothing can be saved
    assert rewards(project, where="reward>0.5") == expected
    cache.unlink()
    for _ in range(6):
        with stepwell.init("p", "b", resume="must") as run:
            run.log({"t": stepwell.Table(["reward"], [[7]])})
        expected.append(7)
        assert rewards(project, where="reward>0.5") == expected
    assert len(list(cache.glob("*/*"))) < len(list(folder.glob("cache/p/metrics/*")))
    with closing(sqlite3.connect(folder / "p.db")) as db, db:
        db.execute("""UPDATE metrics SET metrics = replace(metrics, '"reward":7', '"reward":0')""")
    assert rewards(project, where="reward>0.5") == expected[:-6]


def answers(rows, run, step):
    """One side's rewards, by prompt. `step` may be `min` or `max`."""
    found = {}
    for prompt in PROMPTS:
        own = [row for row in rows if (row["run_name"], row["prompt"]) == (run, prompt)]
        at = step((row["step"] for row in own), default=0) if callable(step) else step
        found[prompt] = [row["reward"] for row in own if row["step"] == at]
    return found


def test_runs_and_steps_are_aligned_by_a_column(rows):
    project = stepwell.Project("p")
    early = [row for row in rows if row["step"] < 7]
    for choice, sides in [
        ({}, [answers(rows, "a", max), answers(rows, "b", max)]),
        ({"where": "step<7"}, [answers(early, "a", max), answers(early, "b", max)]),
        ({"run": "b"}, [answers(rows, "b", min), answers(rows, "b", max)]),
        ({"run": "a", "steps": [3, 0]}, [answers(rows, "a", 3), answers(rows, "a", 0)]),
    ]:
        if "where" not in choice and sides[0] == answers(rows, "b", min):
            sides[1] = {p: [] if own == sides[0][p] else own for p, own in sides[1].items()}
        page = project.aligned_page("t", "prompt", **choice)
        at = page.columns.index("reward")
        assert {
            value: [([row[at] for row in side.rows], side.total) for side in found]
            for value, found in page.values
        } == {
            prompt: [(side[prompt][:16], len(side[prompt])) for side in sides]
            for prompt in PROMPTS
            if any(side[prompt] for side in sides)
        }
        filled = [sum(bool(side.rows) for side in each.sides) for each in page.values]
        assert filled == sorted(filled, reverse=True)

    def prompts(**choice):
        return [each.value for each in project.aligned_page("t", "prompt", **choice).values]

    a, b = answers(rows, "a", max), answers(rows, "b", max)
    assert prompts(sort="-reward", side=1) == sorted(PROMPTS, key=lambda p: -mean(b[p]))
    worse = sorted(PROMPTS, key=lambda p: mean(b[p]) - mean(a[p]))
    assert prompts(sort="reward", side="change", offset=5, limit=9) == worse[5:14]
    assert prompts(sort="-prompt") == sorted(PROMPTS, reverse=True)
    assert set(prompts(where="reward>0.9")) == {p for p in PROMPTS if max(a[p] + b[p]) > 0.9}
    assert prompts(steps=[99]) == prompts(search="nowhere") == []
    with pytest.raises(stepwell.UsageError, match="At most 8"):
        prompts(steps=range(5))


def test_sql_reads_a_table_by_its_columns(rows):
    with stepwell.init("p", "fork", fork_from=("a", 1)) as run:
        run.log({'say "n"': stepwell.Table(["n", "first", "step"], [[2**70, math.nan, [1]]])})
    project = stepwell.Project("p")
    found = project.query(
        """SELECT run_name, count(*) AS n, max(reward) AS best FROM "tables/t"
        WHERE reward > 0.5 GROUP BY 1 ORDER BY 1"""
    )
    rows += [r | {"run_name": "fork"} for r in rows if r["run_name"] == "a" and r["step"] < 2]
    good = {r["run_name"]: [] for r in rows}
    for row in rows:
        good[row["run_name"]] += [row["reward"]] * (row["reward"] > 0.5)
    assert found.to_pylist() == [
        {"run_name": name, "n": len(own), "best": max(own)} for name, own in good.items()
    ]
    pairs = """SELECT count(*) FROM "tables/t" a JOIN "tables/t" b USING (prompt)
        WHERE a.run_name = 'a' AND a.step = 0 AND b.run_name = 'b' AND b.step = 11"""
    a, b = answers(rows, "a", 0), answers(rows, "b", 11)
    assert project.query(pairs)[0][0].as_py() == sum(len(a[p]) * len(b[p]) for p in PROMPTS)
    with project.query_rows('SELECT n, first, "table/step" FROM "tables/say ""n"""') as (_, found):
        assert list(found) == [(str(2**70), None, "[1]")]
    with pytest.raises(stepwell.QueryError, match="tables/KEY"):
        project.query('SELECT * FROM "tables/other"')


AWKWARD = [
    *('"', "\\", '\\"', "a\nb\tc", "é\\n😀", "", "}]}", '"},{"b":', "[", "]", ":", "x" * 50),
    '{"_type":"trackio.table","_value":[',
]


@pytest.mark.parametrize(
    "more",
    [[], ["\x01"], [math.nan], [None, 2**70, 0.5, 1], [[1, "]"]], [[{}, {"a": "]"}], {"b": 1}]],
    ids=repr,
)
def test_cells_that_look_like_json_are_read_as_logged(more):
    rng, tables = random.Random(0), []
    with stepwell.init("p") as run:
        for step in range(40):
            texts = ("".join(rng.choices(AWKWARD, k=3)) for _ in range(step % 4))
            tables.append([[text, rng.choice([*AWKWARD, *more])] for text in texts])
            table = stepwell.Table(["a", 'b"'], tables[-1])
            run.log({"note": rng.choice(AWKWARD), "t": table, "x": step, "list": [table]})
    project = stepwell.Project("p")
    expected = [[step, *row] for step, rows in enumerate(tables) for row in rows]
    assert repr([row[2:] for row in project.logged_page("t", limit=None).rows]) == repr(expected)
    assert project.series(run.id, "x")["value"].to_pylist() == list(range(40))
    logged = [[dict(zip(["a", 'b"'], row, strict=True)) for row in rows] for rows in tables]
    summary, points = project.run(run.id).summary, project.points(run.id)
    assert repr(summary["t/_value"]) == repr(logged[-1])
    assert repr(summary["list"]) == repr([{"_type": "trackio.table", "_value": logged[-1]}])
    assert [len(each["value"]) for each in points["t/_value"]] == list(map(len, tables))
    [point] = project.points(run.id, "t", (39, 39))["t/_value"]
    assert [row["a"] for row in point["value"]] == [row[0] for row in tables[-1]]


@pytest.mark.parametrize("cell", [0.5, 1, [{"text": 1}, {"text": 2}]], ids=repr)
def test_a_table_of_megabytes_is_read_whole(cell):
    rows = [[f'{at} "[' + "\\" * (at % 2000), cell if at > 9 else 2.0] for at in range(2500)]
    with stepwell.init("p") as run:
        run.log({"t": stepwell.Table(["text", "x"], rows), "after": [1]})
    project = stepwell.Project("p")
    assert repr([row[3:] for row in project.logged_page("t", limit=None).rows]) == repr(rows)
    assert project.run(run.id).last("after") == [1]


def test_numbers_are_read_without_the_tables_beside_them(folder, tmp_path):
    with stepwell.init("p") as run:
        for step in range(3):
            run.log({"loss": 1 / (step + 1), "t": stepwell.Table(["a"], [["word " * 20_000]])})
    project = stepwell.Project("p")
    assert project.top("loss")[0].value == 1 / 3
    project.export(tmp_path / "loss", keys="loss")
    assert sum(file.stat().st_size for file in folder.glob("cache/p/metrics/*")) < 10_000
    assert project.history()["t/_value"].to_pylist() == [[{"a": "word " * 20_000}]] * 3


@pytest.mark.parametrize("damage", ['"x', "[0.25", "0.25]", "0..25"])
def test_a_damaged_table_is_named_and_spoils_no_other_run(folder, damage):
    for name, cell in (("a", 0.25), ("b", 0.5)):
        with stepwell.init("p", name) as run:
            run.log({"t": stepwell.Table(["a"], [[cell]])})
    with closing(sqlite3.connect(folder / "p.db")) as db, db:
        db.execute("UPDATE metrics SET metrics = replace(metrics, '0.25', ?)", [damage])
    project = stepwell.Project("p")
    assert project.logged_table("t", "b")["a"].to_pylist() == [0.5]
    for read in (project.logged_table, lambda key: project.history("a", key)):
        with pytest.raises(stepwell.StoreError, match="id 1 "):
            read("t")


def test_empty_tables_and_other_programs_rows_are_read(folder):
    with stepwell.init("p") as run:
        run.log({"empty": stepwell.Table(["a"], []), "t": stepwell.Table(["a"], [["x"], [0.25]])})
    project = stepwell.Project("p")
    assert project.logged_page("empty", search="é" * 10_000, sort="step")[1:] == ([], 0, 0)
    assert project.aligned_page("empty", "step").values == []
    assert project.logged_table("empty").shape == (0, 3)
    assert project.query('SELECT * FROM "tables/empty"').num_rows == 0
    with closing(sqlite3.connect(folder / "p.db")) as db, db:
        db.execute("UPDATE metrics SET metrics = replace(metrics, '0.25}', 'NaN}, 5')")
    assert repr([row[-1] for row in project.logged_page("t").rows]) == "['x', nan, None]"
    assert project.logged_page("t", search="é" * 10_000).matched == 0


def test_an_incremental_table_stores_each_row_once():
    table = stepwell.Table(["n"], log_mode="INCREMENTAL")
    with stepwell.init("grows") as run:
        for added in ([0], [], [1, 2]):
            for number in added:
                table.add_data(number)
            run.log({"t": table})
    found = stepwell.Project("grows").logged_table("t").to_pydict()
    assert (found["step"], found["n"], table.get_column("n")) == ([0, 2, 2], [0, 1, 2], [0, 1, 2])


def test_a_table_on_the_summary_is_read_like_a_logged_one():
    with stepwell.init("final", "a") as run:
        run.log({"loss": 1.0}, step=7)
        run.summary.update(answers=stepwell.Table(["city"], [["Paris"]]), best=1.0)
        assert run.step == 8
    project = stepwell.Project("final")
    found = project.logged_table("answers").to_pydict()
    assert (found["step"], found["city"]) == ([7], ["Paris"])
    assert project.run("a").summary["answers/_value"] == [{"city": "Paris"}]
    assert project.run("a").stats("best") is None


def test_either_kind_of_quote_makes_text_and_a_misspelled_column_is_refused():
    cities = ["Paris", "'s-Hertogenbosch", "l'Aquila", "New York", "7"]
    with stepwell.init("cities") as run:
        run.log({"t": stepwell.Table(["city", "n"], [[c, n] for n, c in enumerate(cities)])})
    project = stepwell.Project("cities")
    filters = [
        "city='Paris'",
        "city='s-Hertogenbosch",
        r"city='l\'Aquila'",
        "'new york'",
        "city='7'",
    ]
    for n, where in enumerate(filters):
        assert project.logged_table("t", where=where)["n"].to_pylist() == [n]
    for wrong in ('avg("m") FROM {}', 'n FROM {} WHERE "m" > 1', 'n FROM {} ORDER BY "m"'):
        with pytest.raises(stepwell.QueryError, match="no such column: m"):
            project.query("SELECT " + wrong.format('"tables/t"'))
    right = """SELECT sum("n") AS "a""b`", 'avg("m")' AS text FROM "tables/t"  -- by "m"
        WHERE "city" = "New York" ORDER BY "a""b`\""""
    assert project.query(right).to_pylist() == [{'a"b`': 3, "text": 'avg("m")'}]
