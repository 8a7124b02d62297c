"""Runs a query on Spark, whose executors read the files."""

import logging
import re
import tempfile
from collections.abc import Iterator
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.errors import ParseException, PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import stepwell
from stepwell_integrations.lake.querying.tables import REFUSAL, TABLES, Batches, Stored, Tables
from stepwell_integrations.lake.store import Store

_ON_THIS_MACHINE = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_OF_THE_APPLICATION = {
    "spark.app.name": "stepwell query lake",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",  # its errors reach us as exceptions
    "spark.sql.warehouse.dir": tempfile.gettempdir(),  # else it makes a folder here
    "spark.executorEnv.LC_ALL": "C.UTF-8",  # Java opens a path with `é` in no other locale
}
_OF_THE_QUERY = {
    "spark.sql.runSQLOnFiles": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "true",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    # The files are known, and a job that lists them again would have a task for each.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": str(2**31 - 1),
    "spark.sql.files.openCostInBytes": str(256 << 10),
}
# Parts of a query that run a program, call any Java method, or read a schema from any path.
_UNSAFE = re.compile(
    r'"class":"org\.apache\.spark\.[\w.]+\.'
    r'(ScriptTransformation|CallMethodViaReflection|TryReflect|XmlToStructs|SchemaOfXml)"'
)
_ESCAPED_UTF8 = re.compile("%[89A-F]")


def answer(store: Store, tables: Tables, sql: str, master: str | None) -> Batches:
    """Yield at least one batch. Raises FileNotFoundError if a listed file has gone."""
    logging.getLogger("SQLQueryContextLogger").disabled = True  # it prints each error as JSON
    try:
        spark = _session(master)
        _check(spark, sql)
        _define(spark, store, tables)
        frame = spark.sql(sql)
        if _UNSAFE.search(frame._jdf.queryExecution().analyzed().toJSON()):
            raise stepwell.QueryError(REFUSAL)
        # Spark gives Arrow no two columns of one name.
        result = frame.toDF(*map(str, range(len(frame.columns)))).toArrow()
    except (PySparkException, Py4JError) as error:
        raise _explained(error) from None
    result = result.rename_columns(frame.columns)
    yield from result.to_batches()
    yield pa.RecordBatch.from_pylist([], result.schema)


def _session(master: str | None) -> Any:
    """Make a session of our own, in the caller's application if there is one."""
    if (running := SparkSession.getActiveSession()) is None:
        master = master or "local[*]"
        options = _OF_THE_APPLICATION | (_ON_THIS_MACHINE if master.startswith("local") else {})
        running = SparkSession.builder.master(master).config(map=options).getOrCreate()
    elif master not in (None, running.sparkContext.master):
        raise stepwell.UsageError(
            f"This process already runs Spark on {running.sparkContext.master}. Stop that first."
        )
    spark = running.newSession()
    for name, value in _OF_THE_QUERY.items():
        spark.conf.set(name, value)
    return spark


def _check(spark: Any, sql: str) -> None:
    """Refuse all but a query, before Spark sees it: `sql` runs a command at once."""
    parser = spark._jsparkSession.sessionState().sqlParser()
    parser.parsePlan(sql)  # reports a syntax error
    try:
        parser.parseQuery(sql.rstrip("; \t\r\n"))
    except ParseException:
        raise stepwell.QueryError(REFUSAL) from None


def _define(spark: Any, store: Store, tables: Tables) -> None:
    for name, table in tables.small.items():
        spark.createDataFrame(table).createTempView(name)
    for name, stored in tables.stored.items():
        frames = [
            spark.createDataFrame(_decoded(stored)),
            *_frames(spark, store, stored),
        ]
        reduce(lambda one, other: one.unionByName(other), frames).createTempView(name)
    for name, view in tables.views.items():
        spark.sql(view).createTempView(name)


def _decoded(stored: Stored) -> pa.Table:
    """Give the rows of the files that were fetched here, which executors cannot see."""
    parts = [stored.schema.empty_table()]
    for file, content in stored.fetched:
        rows = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        owner = [pa.repeat(text, len(rows)) for text in (file.project, file.run_id)]
        own = (rows[name] for name in stored.schema.names[2:])
        parts.append(pa.table([*owner, *own], schema=stored.schema))
    return pa.concat_tables(parts).combine_chunks()


def _frames(spark: Any, store: Store, stored: Stored) -> Iterator[Any]:
    """Read the files in groups, as Spark wants one root and one spelling for their folders."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for file in stored.files:
        folder = file.name.rsplit("/", 3)[0]
        path = re.sub(r"[][{}*?\\]", r"\\\g<0>", url_of(store, file.name))
        groups.setdefault((folder, bool(_ESCAPED_UTF8.search(file.name))), []).append(path)
    for (folder, is_escaped), paths in groups.items():
        reader = spark.read.schema(from_arrow_schema(stored.schema))
        frame = reader.option("basePath", url_of(store, folder)).parquet(*paths)
        for column in ("project", "run_id") if is_escaped else ():
            # Spark takes each escaped byte for a character.
            text = f"decode(encode({column}, 'ISO-8859-1'), 'UTF-8') AS {column}"
            frame = frame.selectExpr(text, *(each for each in frame.columns if each != column))
        yield frame


def url_of(store: Store, name: str) -> str:
    """Spell a file's place as Hadoop does. The cluster has its own credentials."""
    scheme = "file" if store.is_local else store.shown.partition("://")[0]
    return f"{'s3a' if scheme == 's3' else scheme}://{store.path(name)}"


def _explained(error: Exception) -> Exception:
    text = str(error)
    if re.search("FILE_NOT_EXIST|PATH_NOT_FOUND|FileNotFoundException", text):
        return FileNotFoundError(text.partition("\n")[0])
    cause = re.split(r"\n\tat |;\n|\n\n|\nJVM stacktrace", text.strip())[0]
    if "TABLE_OR_VIEW_NOT_FOUND" in cause:
        cause = f"{cause.partition('. ')[0]}. {TABLES}"
    return stepwell.QueryError(f"Spark failed: {' '.join(cause.split())}")
