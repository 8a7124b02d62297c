"""Drives one run at random through real processes, and compares every copy with a plain model."""

import os
import random
import time
from dataclasses import dataclass, field

import pytest

import stepwell
from tests.programs import skewed, start, wait
from tests.servers import serve

WORKER = """
import sys, stepwell
for line in sys.stdin:
    exec(line)
    print(run.step, flush=True)
"""
KEYS = ("a", "b")
WORST_FIRST = ("failed", "crashed", "stopped", "finished")


@dataclass(eq=False)
class Attempt:
    process: object
    earlier: set  # all that it took over from
    has_joined: bool
    from_step: int | None
    step: int
    tags: set  # as its process knows them
    status: str = "running"


@dataclass
class Model:
    attempts: list = field(default_factory=list)
    events: list = field(default_factory=list)  # (attempt, or None if set; key, step, value)
    config: dict = field(default_factory=dict)
    name: str = "r"
    tags: set = field(default_factory=set)

    def alive(self):
        return [each for each in self.attempts if each.status == "running"]

    def latest(self):
        return [a for a in self.attempts if not any(a in other.earlier for other in self.attempts)]

    def begin(self, process, from_step):
        taken = [each for each in self.latest() if each.status != "running"]
        if self.alive():
            taken = [each for each in taken if not each.has_joined and each.status != "finished"]
        steps = [step for by, _, step, _ in self.events if by and not self.is_cut(by, step)]
        step = max(steps, default=-1) + 1 if from_step is None else from_step
        earlier = set(taken).union(*(each.earlier for each in taken))
        has_joined = bool(self.alive()) and not taken
        self.attempts.append(Attempt(process, earlier, has_joined, from_step, step, set(self.tags)))
        return self.attempts[-1]

    def is_cut(self, by, step):
        cuts = [each.from_step for each in self.attempts if by in each.earlier]
        return any(cut is not None and step >= cut for cut in cuts)

    def is_shown(self, by, key, step):
        def steps(attempt):
            return [
                s
                for a, k, s, _ in self.events
                if (a, k) == (attempt, key) and not self.is_cut(a, s)
            ]

        def replaces(later):
            is_evaluation = by.status == "finished" and later.from_step is None
            return step in steps(later) and not (
                is_evaluation and set(steps(later)) == {max(steps(by))}
            )

        later = (each for each in self.attempts if by in each.earlier)
        return not self.is_cut(by, step) and not any(map(replaces, later))

    def state(self):
        shown = [e for e in self.events if e[0] is None or self.is_shown(*e[:3])]
        curves = {key: [(s, v) for by, k, s, v in shown if by and k == key] for key in KEYS}
        return {
            "status": min((each.status for each in self.latest()), key=WORST_FIRST.index),
            "name": self.name,
            "tags": self.tags,
            "config": self.config,
            "summary": {key: value for _, key, _, value in shown},
            "curves": {key: curve for key, curve in curves.items() if curve},
        }


def state_in(folder):
    project = stepwell.Project("p", folder)
    [run] = project.runs()
    return {
        **{name: getattr(run, name) for name in ("status", "name", "config", "summary")},
        "tags": set(run.tags),
        "curves": {
            key: [(point["step"], point["value"]) for point in points]
            for key, points in project.points(run).items()
        },
    }


class Driver:
    def __init__(self, seed, url):
        self.random, self.url, self.model, self.count = random.Random(seed), url, Model(), 0

    def do(self, attempt, line):
        print(line, file=attempt.process.stdin, flush=True)
        assert int(attempt.process.stdout.readline() or -1) == attempt.step, line

    def start(self):
        skew = self.random.choice([0, 0, -120, 120])
        from_step = self.random.choice([None, None, 1, 3]) if self.model.attempts else None
        attempt = self.model.begin(start(skewed(skew) + WORKER, stderr=None), from_step)
        options = f"id='id', resume='allow', from_step={from_step}, server_url={self.url!r}"
        self.do(attempt, f"run = stepwell.init('p', 'r', {options})")

    def log(self, attempt):
        key, step = self.random.choice(KEYS), self.random.choice([None, None, 0, 1, 2, 3])
        at = attempt.step if step is None else step
        attempt.step = max(attempt.step, at + 1)
        self.model.events.append((attempt, key, at, self.count))
        self.do(attempt, f"run.log({{{key!r}: {self.count}}}, {step})")

    def summarise(self, attempt):
        self.model.events.append((None, key := self.random.choice(KEYS), None, self.count))
        self.do(attempt, f"run.summary[{key!r}] = {self.count}")

    def configure(self, attempt):
        key = self.random.choice(KEYS)
        self.model.config[key] = self.count
        self.do(attempt, f"run.config[{key!r}] = {self.count}")
        if self.random.random() < 0.3:
            del self.model.config[key]
            self.do(attempt, f"del run.config[{key!r}]")

    def label(self, attempt):
        tags = set(self.random.sample("xyz", self.random.randrange(3)))
        self.model.name, self.model.tags = f"n{self.count}", self.model.tags - attempt.tags | tags
        attempt.tags = tags
        self.do(attempt, f"run.name, run.tags = {self.model.name!r}, {sorted(tags)}")

    def end(self, attempt):
        attempt.status = self.random.choice([*WORST_FIRST, "crashed", "finished"])
        if attempt.status == "crashed":
            attempt.process.kill()
        else:
            option = {"failed": "error='no'", "stopped": "stopped='pruned'"}.get(attempt.status, "")
            self.do(attempt, f"run.finish({option})")
        wait(attempt.process, None)

    def edit(self):
        for attempt in self.model.alive():
            self.do(attempt, "run.flush()")
        project, (added, removed) = stepwell.Project("p"), self.random.sample("xyz", 2)
        project.rename_run("id", f"n{self.count}")
        project.tag_run("id", [added], [removed])
        self.model.name, self.model.tags = f"n{self.count}", self.model.tags - {removed} | {added}

    def copy(self):
        stepwell.import_runs(stepwell.data_folder(), "p", dir="copy")

    def move(self):
        self.count += 1
        time.sleep(0.015)  # machines agree on the folder's clock to within its tick
        alive, chance = self.model.alive(), self.random.random()
        if not alive or (chance < 0.1 and len(alive) < 3):
            self.start()
        elif chance < 0.2:
            self.random.choice([self.edit, self.copy])()
        else:
            acts = [self.log] * 5 + [self.summarise, self.configure, self.label, self.end]
            self.random.choice(acts)(self.random.choice(alive))


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 4))))
def test_a_folder_its_server_and_its_copies_agree_with_the_model(seed, folder, tmp_path):
    with serve(tmp_path / "served") as server:
        driver = Driver(seed, server.url)
        try:
            for _ in range(45):
                driver.move()
            for attempt in driver.model.alive():
                driver.end(attempt)
        finally:
            for attempt in driver.model.attempts:
                attempt.process.kill()
        stepwell.sync()
    driver.copy()
    stepwell.Project("p").export("tables")
    stepwell.import_runs("tables", "p", dir="from-tables")
    for place in (folder, tmp_path / "served", "copy", "from-tables"):
        assert state_in(place) == driver.model.state(), place
