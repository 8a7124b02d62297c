"""Rows of very many keys, which are decoded against templates and read a key at a time."""

import math
import random

import pyarrow.parquet as pq
import pytest

import stepwell
from stepwell.reading.cache import segment
from tests.programs import sql
from tests.reading import plain
from tests.reading.test_cache import ODD_VALUES, check, parsed_rows
from tests.strategies import same
from tests.test_export import rebuilt

KEYS = [f'layer {number}: "norm", é/{{x}}' for number in range(400)]


def logged(rows):
    with stepwell.init("p", "r", resume="allow", auto_log_cpu=False, auto_log_gpu=False) as run:
        for row in rows:
            run.log(row)
    return stepwell.Project("p")


def wide_row(generator, nested=False):
    numbers = [0.0, -0.0, 3, -7, 1e22, 1e-300, 2**53, -2.5]
    row = {key: generator.choice([generator.random(), *numbers]) for key in KEYS}
    return {"outer": {"inner": row, "n": 1}, "last": 0.5} if nested else row


@pytest.mark.parametrize("seed", range(3))
def test_wide_rows_show_what_the_json_says(seed, folder):
    generator, rows = random.Random(seed), []
    for _ in range(14):
        row = wide_row(generator, nested=generator.random() < 0.2)
        for key in generator.sample(KEYS, generator.choice([0, 0, 3, 100])):
            row[key] = generator.choice([*ODD_VALUES, '":null', {}])
        rows += [row, *[{"eval": 0.5}] * generator.choice([0, 0, 2])]
    project = logged(rows)
    check(project, folder / "p.db")
    table = pq.read_table(project.export("out")[0])
    assert same(list(rebuilt(table)), plain.restored(rows))


@pytest.mark.parametrize("nested", [False, True])
def test_rows_with_the_same_keys_are_not_parsed(monkeypatch, nested):
    generator, slowly = random.Random(0), parsed_rows(monkeypatch)
    rows = [wide_row(generator, nested) | {"count": step, "nan": math.nan} for step in range(30)]
    project = logged(rows)
    assert same(project.series("r", "count")["value"].to_pylist(), list(range(30)))
    assert project.run("r").stats("nan").non_finite == 30
    assert slowly == []


@pytest.mark.parametrize(
    ("old", "new"),
    [(":0.25,", ":0.25x,"), (":0.25,", ":,"), (":0.25,", ":0.25"), (":0.25}", ":0.2")],
)
def test_a_damaged_wide_row_is_refused(folder, old, new):
    project = logged([dict.fromkeys(KEYS, 0.25)] * 3)
    sql(
        folder / "p.db",
        "UPDATE metrics SET metrics = replace(metrics, ?, ?) WHERE id = 3",
        old,
        new,
    )
    with pytest.raises(stepwell.StoreError, match="id 3"):
        project.series("r", KEYS[0])


def test_a_key_of_the_same_length_is_not_mistaken_for_another():
    row = dict.fromkeys(KEYS, 1.5)
    project = logged([{**row, "aa": 1.5}, {**row, "ab": 2.5}, {**row, "aa": 3.5}])
    assert project.series("r", "aa")["value"].to_pylist() == [1.5, 3.5]


def test_one_curve_reads_little_more_than_its_own_values(folder, monkeypatch):
    row = {f"k{number}": number + 0.5 for number in range(3000)}
    project, sizes, checksums = logged([row] * 100), [], segment.checksums_of
    project.keys()
    assert sum(path.stat().st_size for path in (folder / "cache").rglob("*")) < 12 * 300_000
    monkeypatch.setattr(segment, "checksums_of", lambda d: sizes.append(len(d)) or checksums(d))
    assert project.series("r", "k1500")["value"].to_pylist() == [1500.5] * 100
    assert 0 < sum(sizes) < 150_000
