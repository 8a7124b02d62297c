"""Scripts that log to a lake as a node would, and ways to see what has arrived."""

import pyarrow as pa
import pyarrow.parquet as pq

from stepwell_integrations.lake import catalog, encoding, layout

# Its arguments are the lake, the node's data folder and the seconds between sends.
PRELUDE = """
import sys, time, stepwell
from stepwell_integrations.lake import background
lake, folder, background.INTERVAL = sys.argv[1], sys.argv[2], float(sys.argv[3])
def init(**options):
    return stepwell.init("p", lake=lake, dir=folder, auto_log_cpu=False, **options)
"""
ENDLESS = (
    PRELUDE
    + """
from stepwell_integrations.lake import layout
layout.MANY_FILES = 3
run = init(id=sys.argv[4], resume="allow")
while True:
    run.log({"x": 1.5})
    time.sleep(0.002)
"""
)


def logged(store, run_id=None, key="x", files=layout.data_files):
    """The (step, value) of each of a key's rows, read from the files by Arrow alone."""

    def read():
        found = files(store, "metrics", "p", run_id)
        tables = [pq.read_table(pa.BufferReader(store.get(file.name))) for file in found]
        rows = (row for table in tables for row in table.drop_columns("timestamp").to_pylist())
        return sorted((row["step"], row["value"]) for row in rows if row["key"] == key)

    return layout.despite_merges(read, tries=8)


def globbed(store, table, project, run_id):
    """The files that a reader who knows only the folders would take."""
    return store.list(layout.folder_of(table, project, run_id))


def run_in(store, run_id):
    return next((each.run for each in catalog.runs(store, "p") if each.run.id == run_id), None)


def run_records(store, project, run_id):
    for table in layout.ROW_TABLES:
        for file in layout.data_files(store, table, project, run_id):
            yield from encoding.read_records(store, file)
