"""Runs with something in every table and folder."""

import os
from pathlib import Path

import stepwell
from tests.artifacts.files import log_text
from tests.programs import sql


def page(text):
    return stepwell.Html(text, inject=False, data_is_not_path=True)


def full_run(name, project="p", rows=3, **options):
    with stepwell.init(project, name, {"cover": page(f"{name} cover")}, **options) as run:
        for index in range(rows):
            run.log({"loss": index, "text": os.urandom(200).hex()})
        run.log({"page": page(f"{name} page"), "chat": stepwell.Trace([{"content": f"by {name}"}])})
        run.log({"table": stepwell.Table(columns=["a"], data=[[page(f"{name} cell")]])})
        run.summary["best"] = page(f"{name} summary")
        run.log_system({"cpu": 1})
        run.alert("done")
        log_text(run, name)
    return run


def pages(folder, project="p"):
    return sorted(path.read_text() for path in folder.glob(f"media/{project}/**/*.html"))


def pages_of(name):
    return [f"{name} {kind}" for kind in ("cell", "cover", "page", "summary")]


def tables_with(database, column, value):
    query = "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.name = ?"
    return {
        table
        for (table,) in sql(database, query + " AND m.type = 'table'", column)
        if sql(database, f"SELECT 1 FROM {table} WHERE {column} = ?", value)
    }


def contents(folder):
    """Every file, apart from those that SQLite makes for a reader."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not path.name.endswith(("-shm", "-wal"))}
