"""What test_artifacts.py times. Each runs in a process of its own."""

import hashlib
import importlib
import json
import os
import random
import statistics
import sys
import time
from pathlib import Path

from workloads import FOLDER, PROJECT, peak_megabytes


def _timed(action):
    start = time.perf_counter()
    action()
    return {"seconds": time.perf_counter() - start, "memory": peak_megabytes()}


def hash_and_copy(source):
    """The least that storing can take: each byte read, hashed and written once."""

    def copy_all():
        for index, name in enumerate(os.listdir(source)):
            digest = hashlib.sha256()
            with open(f"{source}/{name}", "rb") as file, open(f"{FOLDER}/{index}", "wb") as copy:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
                    copy.write(chunk)

    return _timed(copy_all)


def log_and_download(tracker, source):
    run = importlib.import_module(tracker).init(project=PROJECT)
    logging = _timed(lambda: run.log_artifact(source, "files", "dataset").wait())
    os.sync()  # or `use_artifact` would wait for the disk, since only Stepwell syncs its copy
    downloading = _timed(lambda: run.use_artifact("files:latest").download(FOLDER / "copy"))
    run.finish()
    sizes = [
        {p.name: p.stat().st_size for p in Path(f).iterdir()} for f in (source, FOLDER / "copy")
    ]
    assert sizes[0] == sizes[1]
    return {"Logging": logging, "Downloading": downloading}


def _vocabulary(generator):
    letters = "etaoinshrdlucmfwypvbgkjqxz"
    weights = [1 / (rank + 3) for rank in range(len(letters))]
    lengths = (generator.randint(2, 10) for _ in range(20_000))
    return ["".join(generator.choices(letters, weights, k=length)) for length in lengths]


def write_traces(count):
    """Conversations of 120 words, whose frequencies follow Zipf's law."""
    import itertools

    import stepwell

    generator = random.Random(0)
    words = _vocabulary(generator)
    totals = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def message(role, length):
        text = " ".join(generator.choices(words, cum_weights=totals, k=length))
        return {"role": role, "content": text}

    with stepwell.init(PROJECT, "chats") as run:
        for index in range(count):
            messages = [message("user", 30), message("assistant", 90)]
            run.log({"chat": stepwell.Trace(messages, {"ticket": f"case-{index}"})})
        run.flush(None)
    return {
        "a common word": words[0],
        "a rare word": words[-1],
        "a phrase of common words": " ".join(words[4::-1]),
        "one trace's id": f"case-{count // 3}",
        "two characters that none has": "z?",
    }


def search_traces(tracker, texts):
    """The milliseconds and the size of each first page of 50. Each search opens the project."""
    module = importlib.import_module(tracker)

    def search(text):
        if tracker == "stepwell":
            return module.Project(PROJECT).traces("chats", search=text, limit=50)
        storage = module.sqlite_storage.SQLiteStorage
        return storage.get_traces(PROJECT, "chats", text, "request_time_desc", limit=50)

    def milliseconds(text):
        return statistics.median(_timed(lambda: search(text))["seconds"] for _ in range(3)) * 1000

    return [(milliseconds(text), len(search(text))) for text in texts]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
