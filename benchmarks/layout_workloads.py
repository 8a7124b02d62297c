"""Rich values and export formats, for either tracker. Run like workloads.py."""

import importlib
import json
import shutil
import statistics
import sys
import time

import numpy as np
from workloads import FOLDER, PROJECT, peak_megabytes, wait_until_stored


def _photo(random):
    """Smooth shades with a little noise, which compress about as a photograph does."""
    y, x = np.mgrid[:256, :256]
    shades = np.stack([np.sin(x / 40), np.cos(y / 25), np.sin((x + y) / 60)], -1) * 100 + 128
    return (shades + random.normal(0, 3, shades.shape)).astype(np.uint8)


def _maker(module, kind):
    random = np.random.default_rng(0)
    photo, numbers = _photo(random), random.normal(size=100_000).astype(np.float32)
    rows = [
        [*row, f"sample {index}"] for index, row in enumerate(random.random((1000, 9)).tolist())
    ]
    return {
        "image": lambda: module.Image(photo),
        "thumbnail": lambda: module.Image(photo[:32, :32]),
        "audio": lambda: module.Audio(numbers[:80_000] / 8, sample_rate=16_000),
        "histogram": lambda: module.Histogram(numbers),
        "table": lambda: module.Table(columns=list("abcdefghij"), data=rows),
        "html": lambda: module.Html("<p>An answer.</p>" * 200),
    }[kind]


def log_rich_values(tracker, count, kind):
    """The median milliseconds for which making and logging a value holds up the training loop."""
    module, times = importlib.import_module(tracker), []
    make = _maker(module, kind)
    module.init(project=PROJECT, auto_log_cpu=False)
    for _ in range(count):
        start = time.perf_counter()
        module.log({kind: make()})
        times.append(time.perf_counter() - start)
    module.finish()
    wait_until_stored(count)
    return statistics.median(times) * 1e3


def export(tracker, format):
    """Trackio lacks the other formats, so it writes its static layout for each."""
    import pyarrow.parquet  # noqa: F401 - not timed

    module, place = importlib.import_module(tracker), FOLDER / "exported"
    shutil.rmtree(FOLDER / "cache", ignore_errors=True)
    start = time.perf_counter()
    if tracker == "stepwell":
        module.Project(PROJECT).export(place, format)
    else:
        module.sqlite_storage.SQLiteStorage.export_for_static_space(PROJECT, place)
    seconds = time.perf_counter() - start
    shutil.rmtree(place)
    return {"seconds": seconds, "memory": peak_megabytes()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
