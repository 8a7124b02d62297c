"""Runs a query on DuckDB, in this process."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import duckdb
import pyarrow as pa
from pyarrow import compute, dataset

import stepwell
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.querying.tables import REFUSAL, TABLES, Batches, Stored, Tables
from stepwell_integrations.lake.store import Store, tells_of_loss

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# What Spark does, so that one query gives one answer.
_AS_IN_SPARK = """
    SET GLOBAL TimeZone = 'UTC';
    SET GLOBAL default_null_order = 'NULLS_FIRST_ON_ASC_LAST_ON_DESC';
    CREATE MACRO arrays_overlap(a, b) AS list_has_any(a, b);
    CREATE MACRO unix_micros(t) AS epoch_us(t);
    CREATE MACRO get_json_object(text, path) AS json_extract_string(text, path)
"""
_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_BATCH_ROWS = 65_536


def answer(store: Store, tables: Tables, sql: str) -> Batches:
    """Yield at least one batch. Raises FileNotFoundError if a listed file has gone."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix="stepwell-query-") as spill,
            closing(duckdb.connect(config={**_OFFLINE, "temp_directory": spill})) as db,
        ):
            _check(db, sql)
            _lock_in(db, store)
            _define(db, store, tables)
            reader = db.sql(sql).to_arrow_reader(_BATCH_ROWS)
            yield from reader
            yield pa.RecordBatch.from_pylist([], reader.schema)
    except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
        raise _explained(error, store) from None


def _check(db: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Look at the whole tree, since DuckDB calls `WITH x AS (COPY ...) SELECT` a SELECT."""
    db.extract_statements(sql)  # reports a syntax error
    tree = json.loads(db.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    if len(tree.get("statements", ())) != 1 or not all(map(_only_reads, _nodes(tree))):
        raise stepwell.QueryError(REFUSAL)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node


def _only_reads(node: dict[str, Any]) -> bool:
    if (kind := str(node.get("type"))) == "TABLE_FUNCTION":
        return str(node["function"].get("function_name")).lower() in _TABLE_FUNCTIONS
    if kind == "SHOW_REF":  # SHOW TABLES would list only those that the SQL has the name of
        return node.get("query") is not None
    return kind in _READING_NODES or not kind.endswith("_NODE")


def _reads_by_itself(store: Store) -> bool:
    """DuckDB is quicker than Arrow in a folder, but takes these signs for globs and columns."""
    return store.is_local and not re.search(r"[][*?=]", store.root)


def _lock_in(db: duckdb.DuckDBPyConnection, store: Store) -> None:
    db.execute(_AS_IN_SPARK)
    db.execute("SET enable_progress_bar = false")
    if _reads_by_itself(store):
        db.execute("SET allowed_directories = ?", [[store.path("")]])
    db.execute("SET enable_external_access = false; SET lock_configuration = true")


def _define(db: duckdb.DuckDBPyConnection, store: Store, tables: Tables) -> None:
    for name, table in tables.small.items():
        db.register("_arriving", table)
        db.execute(f"CREATE TABLE {name} AS FROM _arriving")
        db.unregister("_arriving")
    for name, stored in tables.stored.items():
        if stored.files and _reads_by_itself(store):
            paths = (store.path(file.name).replace("'", "''") for file in stored.files)
            listed = ", ".join(f"'{path}'" for path in paths)
            options = "hive_partitioning = true, hive_types_autocast = false"
            db.register(f"{name}_live", _dataset(store, stored._replace(files=[])))
            db.execute(
                f"""CREATE TEMP VIEW {name} AS FROM {name}_live
                UNION ALL BY NAME FROM read_parquet([{listed}], {options})"""
            )
        else:
            db.register(name, _dataset(store, stored))
    for name, view in tables.views.items():
        db.execute(f"CREATE TEMP VIEW {name} AS {view.replace('struct(', 'struct_pack(')}")


def _dataset(store: Store, stored: Stored) -> dataset.Dataset:
    """DuckDB hands its filters and columns to Arrow, which skips files, row groups and columns."""
    parquet = dataset.ParquetFileFormat()
    fragments = [
        # With its size, a file costs one request less.
        parquet.make_fragment(store.path(f.name), store.files, _owner(f), file_size=f.size)
        for f in stored.files
    ] + [
        parquet.make_fragment(pa.py_buffer(content), partition_expression=_owner(file))
        for file, content in stored.fetched
    ]
    return dataset.FileSystemDataset(fragments, stored.schema, parquet, store.files)


def _owner(file: DataFile) -> compute.Expression:
    return (compute.field("project") == file.project) & (compute.field("run_id") == file.run_id)


def _explained(error: Exception, store: Store) -> BaseException:
    text = str(error).partition("\n\nLINE ")[0].strip()
    if isinstance(error, duckdb.InterruptException):
        return KeyboardInterrupt()
    if store.root in text and tells_of_loss(text):
        return FileNotFoundError(text)
    if isinstance(error, duckdb.PermissionException):
        return stepwell.QueryError(REFUSAL)
    if re.match("Catalog Error: Table with", text):
        text = f"{text.splitlines()[0]} {TABLES}"
    return stepwell.QueryError(f"The SQL failed: {' '.join(text.split())}")
