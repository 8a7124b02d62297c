"""`stepwell query lake` on a Spark cluster. `scripts/test-spark` starts one, and runs these."""

import json
import os
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

import stepwell
from stepwell.cli.root import root
from stepwell_integrations.lake.querying import answers, query
from stepwell_integrations.lake.store import Store
from tests.lake_queries import histories
from tests.programs import cli

MASTER = os.environ.get("SPARK_MASTER", "")
pytestmark = pytest.mark.skipif(
    not MASTER.startswith("spark://127.0.0.1:"), reason="scripts/test-spark starts a cluster"
)
LAKE = "a [lake]/key=1"
ask = partial(query, LAKE, engine="spark", master=MASTER)


def export(*projects):
    for project in projects:
        project.export(LAKE, "partitioned")
    return projects


def printed(sql, *options):
    result = CliRunner().invoke(root, ["query", "lake", "--from", LAKE, "--sql", sql, *options])
    assert result.exit_code == 0, result.exception
    return result.stdout


def session():
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession()


def test_the_command_prints_only_its_answer():
    """It comes first, since this process then takes all of the cluster's cores."""
    export(*histories.log_odd_names())
    sql = "SELECT project, run_id, value FROM metrics WHERE project = 'é'"
    done = cli("query", "lake", "--from", LAKE, "--sql", sql, "--engine=spark", "--master", MASTER)
    assert done.stdout == "project\trun_id\tvalue\né\t12e4\t1.5\n"
    assert sorted(each.name for each in Path().iterdir() if each.is_dir()) == ["a [lake]", "data"]


def test_the_views_show_what_projects_do_on_two_workers():
    with stepwell.init("live", **histories.QUIET) as live:
        live.log({"a": 1.5})
        live.flush()
        made = (histories.log_histories(f"p{seed}", seed, 60) for seed in (7, 8))
        projects = export(*made, stepwell.Project("live"))
        histories.check_curves(ask, projects)
        histories.check_last_values(ask, projects)
    assert len(session().sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3


def test_both_engines_have_the_same_tables_and_print_the_same():
    export(histories.log_printed())
    on_spark = "--engine", "spark", "--master", MASTER
    for sql, expected in histories.PRINTED.items():
        assert (found := printed(sql, "--json", *on_spark)) == printed(sql, "--json")
        assert [tuple(row.values()) for row in json.loads(found)["rows"]] == expected
    sql = "SELECT * FROM runs JOIN metrics USING (project, run_id, run_name) ORDER BY step"
    assert printed(sql, "--csv", *on_spark) == printed(sql, "--csv")
    tables = ["curves", "last_values", "system_metrics", "alerts", "traces", "records", "artifacts"]
    sql = f"SELECT * FROM {', '.join(tables)} LIMIT 0"
    assert printed(sql, "--csv", *on_spark) == printed(sql, "--csv")


def test_names_stay_text_in_old_and_new_lakes(tmp_path):
    old = histories.unpack_first_layout(tmp_path)
    histories.check_first_layout(partial(query, old, engine="spark", master=MASTER))
    export(*histories.log_odd_names())
    histories.check_odd_names(ask)


@pytest.mark.parametrize(("project", "run_id"), histories.ODD_NAMES)
def test_spark_alone_reads_names_as_text(project, run_id, tmp_path):
    histories.log_odd_names()
    stepwell.Project(project).export("lake", "partitioned")
    query("lake", "SELECT 1", "spark", MASTER)  # which starts Spark
    plain = session().newSession().read.parquet(str(tmp_path / "lake/metrics"))
    assert [tuple(row) for row in plain.select("project", "run_id").collect()] == [
        (project, run_id)
    ]


def test_a_query_writes_nothing_and_reads_only_the_lake(tmp_path):
    export(histories.log_printed())
    Path("other.csv").write_text("a\n1\n")
    for sql in [
        *histories.REFUSED,
        f"WITH w AS (SELECT 1) INSERT OVERWRITE DIRECTORY '{tmp_path}/out' USING csv FROM w",
        f"INSERT OVERWRITE DIRECTORY '{tmp_path}/out' USING csv SELECT 1",
        "SELECT (SELECT TRANSFORM(1) USING 'cat' AS x)",
        "SELECT 1; SELECT 2",
        f"SELECT * FROM csv.`{tmp_path}/other.csv`",
        "SELECT reflect('java.lang.Math', 'abs', 1)",
        "SELECT try_reflect('java.lang.Math', 'abs', 1)",
        "SELECT rank() OVER w WINDOW w AS (ORDER BY java_method('java.lang.Math', 'random'))",
    ]:
        with pytest.raises(stepwell.QueryError, match=r"read-only|SYNTAX|NOT_FOUND"):
            ask(sql)
    assert not Path("out").exists()
    with pytest.raises(stepwell.QueryError, match=r"`loss` cannot be resolved[^\n]*$"):
        ask("SELECT loss FROM runs")
    with pytest.raises(stepwell.UsageError, match="already runs Spark"):
        ask("SELECT 1", master="local")


def test_a_query_starts_again_if_its_files_are_merged_away(monkeypatch):
    export(histories.log_printed())
    listed = answers.tables_for

    def list_and_merge(*arguments):
        monkeypatch.setattr(answers, "tables_for", listed)
        tables = listed(*arguments)
        for file in list(Path(LAKE, "metrics").rglob("*.parquet")):
            file.rename(file.with_stem(file.stem + "0"))
        return tables

    monkeypatch.setattr(answers, "tables_for", list_and_merge)
    assert ask("SELECT count(*) AS n FROM metrics").to_pylist() == [{"n": 6}]


def test_a_bucket_is_spelled_for_hadoop_without_its_keys():
    from stepwell_integrations.lake.querying.on_spark import url_of

    store = Store("s3://key:secret@runs/lake?region=us-east-1&endpoint_override=127.0.0.1:9")
    assert url_of(store, "metrics/a.parquet") == "s3a://runs/lake/metrics/a.parquet"
