"""What test_tables.py times: reading logged completions, and choosing among traces."""

import json
import random
import shutil
import sys
import time
from pydoc_data.topics import topics

from projects import PROJECT
from workloads import FOLDER, peak_megabytes

KEY, RUNS, PROMPTS = "completions", ("base", "tuned"), 20_000
COLUMNS = ["prompt", "completion", "reward", "tokens", "correct"]
WORDS = " ".join(topics.values()).split()


def prose(rng, words):
    start = rng.randrange(len(WORDS) - words)
    return " ".join(WORDS[start : start + words])


def table_rows(rng, prompts, step, count):
    for row in range(step * count, (step + 1) * count):
        text, reward = f"{prose(rng, rng.randrange(30, 80))} #### {row}", rng.random()
        yield [prompts[row % PROMPTS], text, reward, len(text) // 4, reward > 0.5]


def build(steps, rows):
    """Two runs take turns. A prompt has about 130 characters, and a completion 370."""
    import stepwell

    rng = random.Random(0)
    prompts = [f"{number}. {prose(rng, 20)}?" for number in range(PROMPTS)]
    runs = [stepwell.init(PROJECT, name, dir=FOLDER, reinit="create_new") for name in RUNS]
    for step in range(steps):
        for run in runs:
            table = stepwell.Table(COLUMNS, list(table_rows(rng, prompts, step, rows)))
            run.log({KEY: table, "loss": rng.random()}, step)
    for run in runs:
        run.finish()


def timed(work):
    start = time.perf_counter()
    assert work()
    return time.perf_counter() - start


def stepwell_first():
    import stepwell

    shutil.rmtree(FOLDER / "cache", ignore_errors=True)
    return timed(lambda: stepwell.Project(PROJECT, FOLDER).logged_page(KEY, sort="-reward").rows)


def stepwell_warm():
    """Each question is new to the process, so no earlier answer is remembered."""
    import stepwell

    project = stepwell.Project(PROJECT, FOLDER)
    project.logged_page(KEY, where="step>=0", sort="step")  # fills the cache, and imports

    def page(**choice):
        return timed(lambda: project.logged_page(KEY, **choice).rows)

    def aligned(**choice):
        return timed(lambda: project.aligned_page(KEY, "prompt", **choice).values)

    sql = f'SELECT run_name, avg(reward) FROM "tables/{KEY}" GROUP BY run_id'
    found = {
        "newest": page(sort="-step"),
        "filter": page(where="reward>0.9", sort="-tokens"),
        "search": page(search="keyword argument"),
        "sort text": page(sort="completion"),
        "align": aligned(),
        "align by change": aligned(sort="reward", side="change", where="correct=false"),
    }
    found["memory"] = peak_megabytes()
    with stepwell.init(PROJECT, RUNS[1], dir=FOLDER, resume="must") as run:
        run.log({KEY: stepwell.Table(COLUMNS, [["New?", "A keyword argument.", 1.0, 4, True]])})
    found["live"] = page(search="keyword argument", sort="-step")
    found["sql"] = timed(lambda: project.query(sql).num_rows)
    found["whole"] = timed(lambda: project.logged_table(KEY).num_rows)
    return found


def trackio_rows():
    """Trackio reads no table across steps. This fetches the logs, and filters and sorts them."""
    from trackio.sqlite_storage import SQLiteStorage

    def best():
        logs = (log for run in RUNS for log in SQLiteStorage.get_logs(PROJECT, run) if KEY in log)
        rows = [row for log in logs for row in log[KEY]["_value"] if row["reward"] > 0.9]
        return sorted(rows, key=lambda row: -row["tokens"])[:50]

    SQLiteStorage.init_db(PROJECT)
    return {"seconds": timed(best), "memory": peak_megabytes()}


def build_traces(count):
    import stepwell

    rng = random.Random(0)
    with stepwell.init(PROJECT, RUNS[0], dir=FOLDER) as run:
        for _ in range(count):
            said = [{"role": role, "content": prose(rng, 50)} for role in ("user", "assistant")]
            metadata = {"reward": rng.random(), "model": rng.choice("abc"), "tokens": 100}
            run.log({"chat": stepwell.Trace(said, metadata)})


def stepwell_traces():
    import stepwell

    project = stepwell.Project(PROJECT, FOLDER)
    project.traces(where="reward>0", limit=1)  # imports
    return timed(lambda: project.traces(where="model=a", sort="-reward", limit=50))


def trackio_traces():
    from trackio.sqlite_storage import SQLiteStorage

    def best():
        found = SQLiteStorage.get_traces(PROJECT, RUNS[0])
        own = [trace for trace in found if trace["metadata"]["model"] == "a"]
        return sorted(own, key=lambda trace: -trace["metadata"]["reward"])[:50]

    SQLiteStorage.init_db(PROJECT)
    return timed(best)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
