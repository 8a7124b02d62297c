"""What test_scale.py times: rows of very many keys, and very many runs."""

import importlib
import json
import os
import shutil
import statistics
import struct
import sys
import time

from projects import PROJECT, add_rows, sample_rows, wide_rows
from workloads import FOLDER, peak_megabytes

RUN, KEY = "run-0", "train/m0"


def build_wide(steps, width, irregular=False):
    add_rows(FOLDER, wide_rows(width, irregular), steps)
    os.sync()  # or the first reader would wait for the disk


def build_resumed(runs):
    """The second attempt of each run goes over two of the first one's steps again."""
    add_rows(FOLDER, sample_rows(5), 10, runs)
    add_rows(FOLDER, sample_rows(5), 10, runs, resume_at=8)


def _timed(call, clock=time.perf_counter):
    start = clock()
    assert len(call())
    return (clock() - start) * 1000


def _project(cold):
    for module in ("summarising", "tables", "chart_data", "cache.segments"):
        importlib.import_module(f"stepwell.reading.{module}")
    if cold:
        shutil.rmtree(FOLDER / "cache", ignore_errors=True)
    return importlib.import_module("stepwell").Project(PROJECT, FOLDER)


def curve(cold):
    project = _project(cold)
    first, keys = _timed(lambda: project.series(RUN, KEY)), iter(list(wide_rows(100)[0])[1:])
    later = statistics.median(_timed(lambda: project.series(RUN, next(keys))) for _ in range(5))
    return {"ms": first, "later": later, "memory": peak_megabytes()}


def top(cold=True):
    project = _project(cold)
    milliseconds = _timed(lambda: project.top(KEY, goal="min"))
    size = sum(path.stat().st_size for path in (FOLDER / "cache").rglob("*"))
    return {"ms": milliseconds, "memory": peak_megabytes(), "cache": size}


def dashboard(width):
    """The calls behind a page's first draw, and then behind its poll after each new row."""
    from stepwell_integrations.dashboard import documents, frames
    from stepwell_integrations.dashboard.feed import Feed

    project, feed, rows, cursor = _project(cold=True), Feed(), wide_rows(width)[:1], ""
    run_id = project.run(RUN).id

    def draw(start):
        nonlocal cursor
        changes = feed.since(project, cursor)
        cursor, wanted = changes["cursor"], [(run_id, k, start, None) for k in list(rows[0])[:6]]
        return documents.encode(changes) + frames.frame(project.stretches(wanted, max_points=1000))

    def poll():
        add_rows(FOLDER, rows, 1)
        return _timed(lambda: draw(-2), time.process_time)

    first, memory = _timed(lambda: draw(0)), peak_megabytes()
    polls = [poll() for _ in range(32)]
    return {"ms": first, "memory": memory, "poll": statistics.mean(polls), "worst": max(polls)}


def trackio_curve():
    from trackio.sqlite_storage import SQLiteStorage

    return _timed(lambda: SQLiteStorage.get_metric_values(PROJECT, RUN, KEY))


def _write_events(folder, steps, width):
    """One event a step, which is the form that TensorBoard loads soonest."""
    import google_crc32c
    from tensorboard.compat.proto.event_pb2 import Event

    def checked(data):
        checksum = google_crc32c.value(data)
        return data + struct.pack("<I", ((checksum >> 15 | checksum << 17) + 0xA282EAD8) % 2**32)

    events = [Event(wall_time=1.7e9) for _ in range(10)]
    for event, row in zip(events, wide_rows(width), strict=True):
        for key, value in row.items():
            event.summary.value.add(tag=key, simple_value=value)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "events.out.tfevents.1.host", "wb") as file:
        for step in range(steps):
            events[step % 10].step = step
            data = events[step % 10].SerializeToString()
            file.write(checked(struct.pack("<Q", len(data))) + checked(data))


def tensorboard(steps, width):
    """Its Rust loader, until the curve is whole, and then another curve. It listens on loopback."""
    from tensorboard.context import RequestContext
    from tensorboard.data.provider import RunTagFilter
    from tensorboard.data.server_ingester import SubprocessServerDataIngester, get_server_binary
    from tensorboard.util.grpc_util import ChannelCredsType

    def points(key):
        chosen = RunTagFilter([RUN], [key])
        options = {"experiment_id": "", "plugin_name": "scalars", "run_tag_filter": chosen}
        found = loader.data_provider.read_scalars(RequestContext(), downsample=steps, **options)
        return found.get(RUN, {}).get(key, [])

    def load():
        loader.start()
        while len(found := points(KEY)) < steps:
            time.sleep(0.05)
        return found

    _write_events(FOLDER / "events" / RUN, steps, width)
    loader = SubprocessServerDataIngester(
        get_server_binary(),
        str(FOLDER / "events"),
        reload_interval=0,
        channel_creds_type=ChannelCredsType.LOCAL,
    )
    keys = iter(wide_rows(width)[0])
    first = _timed(load)
    return {
        "load": first,
        "later": statistics.median(_timed(lambda: points(next(keys))) for _ in range(5)),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
