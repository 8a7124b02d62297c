"""Makes a project by a seeded series of whatever users do, and lists all that it answers."""

import math
import os
import random
from pathlib import Path

import numpy as np

import stepwell
from stepwell.plugin_api import editing

_VALUES = (0, -1, 2**60 + 1, 0.1, 3.0, -0.0, math.nan, math.inf, True, None, "é\n", [1, 2.5], {})


class History:
    def __init__(self, seed, project="p"):
        self.random = random.Random(seed)
        self.project = project
        self.ids = []

    def go_on(self, count):
        acts = (self.start, self.start, self.resume, self.fork, self.edit)
        for _ in range(count):
            (self.random.choice(acts) if self.ids else self.start)()

    def start(self):
        pick = self.random.choice
        config = {"lr": pick([0.1, 1e-3]), "net": {"depth": pick([2, 3])}, "odd": pick(_VALUES)}
        labels = {"group": pick([None, "a"]), "tags": pick([[], ["y", "x"]]), "notes": "A *note*"}
        self.work(
            name=pick(["base", "007", "é/ü", f"run-{len(self.ids)}"]), config=config, **labels
        )

    def resume(self):
        from_step = self.random.choice([None, None, 2])
        self.work(id=self.random.choice(self.ids), resume="must", from_step=from_step)

    def fork(self):
        self.work(fork_from=(self.random.choice(self.ids), self.random.randrange(4)))

    def edit(self):
        project, run = stepwell.Project(self.project), self.random.choice(self.ids)
        project.tag_run(run, add=[self.random.choice("abc")], remove=["x"])
        if self.random.random() < 0.5:
            project.rename_run(run, f"renamed-{self.random.random()}")
        seen = project.section("views").get("view:a")
        editing.revise_section(project, "views", {"view:a": editing.Revision(seen, {"run": run})})
        if versions := [v for each in project.artifacts() for v in each["versions"]]:
            version = self.random.choice(versions)
            project.alias_artifact(f"{version['name']}:v{version['version']}", "best", by="Ada")

    def work(self, **options):
        Path("train.py").write_text(f"print({self.random.randrange(3)})\n")
        run = stepwell.init(self.project, auto_log_cpu=False, auto_log_gpu=False, **options)
        self.ids += [run.id] * (run.id not in self.ids)
        for act in self.random.choices([self.log] * 3 + [self.rich, self.label, self.store], k=7):
            act(run)
        self.log(run)
        run.finish(**self.random.choice([{}, {}, {"exit_code": 1}, {"stopped": "pruned"}]))

    def log(self, run):
        for _ in range(self.random.randrange(1, 4)):
            row = {"loss": self.random.random(), "val": {"acc": self.random.randrange(9)}}
            run.log(
                row | {"odd": self.random.choice(_VALUES)} if self.random.random() < 0.5 else row
            )
        run.log_system({"gpu": self.random.random()})

    def rich(self, run):
        pixels = np.full((2, 2, 3), self.random.randrange(255), np.uint8)
        table = stepwell.Table(columns=["x", "picture"], data=[[1, stepwell.Image(pixels)]])
        trace = stepwell.Trace([{"role": "user", "content": f"hi {self.random.random()}"}])
        run.log({"image": stepwell.Image(pixels, caption="c"), "table": table, "chat": trace})
        run.log({"report": stepwell.Markdown("# Hi"), "weights": stepwell.Histogram([1, 2, 2])})
        run.alert("Look", f"at {self.random.random()}")
        print("step", self.random.random())

    def label(self, run):
        run.summary[self.random.choice(["loss", "score"])] = self.random.random()
        run.config.update({"later": self.random.randrange(9)}, allow_val_change=True)
        run.define_metric("val/acc", summary=self.random.choice(["max", "mean"]), goal="max")
        run.define_metric("ppl", expr="exp({loss})")

    def store(self, run):
        name = self.random.choice(["model", "data"])
        if any(each["name"] == name for each in stepwell.Project(self.project).artifacts()):
            run.use_artifact(f"{name}:latest")
        Path("weights.bin").write_bytes(self.random.randbytes(50))
        about = {"description": f"try {self.random.randrange(3)}", "metadata": {"n": 1}}
        (artifact := stepwell.Artifact(name, "model", **about)).add_file("weights.bin")
        run.log_artifact(artifact, aliases=self.random.choice([[], ["best"]]))
        run.flush()


def answers(project, runs=None):
    """All public answers about some runs, or all and their artifacts, as texts by question."""
    found = {}
    for run in project.runs():
        if runs is None or run.id in runs:
            found |= {(run.id, name): each for name, each in _about_run(project, run).items()}
    if runs is None:
        found |= {("", name): each for name, each in _about_project(project).items()}
    return {question: repr(answer) for question, answer in found.items()}


def _about_run(project, run):
    facts = "name status config group tags parent_id fork_step notes created_at attempts error"
    facts += " summary provenance row_count last_step diverged"
    with project.snapshot(run) as snapshot:
        media = {name: path.read_bytes() for name, path in sorted(snapshot.media_files().items())}
        records = sorted(repr({**row, "id": 0}) for row in snapshot.rows("stepwell_records"))
    keys = project.keys(run)
    return {
        **{name: getattr(run, name) for name in facts.split()},
        "keys": keys,
        "stats": list(map(run.stats, keys)),
        "points": sorted(project.points(run).items()),
        "system": project.points(run, system=True),
        "history": [sorted(row.items()) for row in project.history(run).to_pylist()],
        "alerts": [alert for _, alert in project.alerts(run)],
        "traces": project.traces(run),
        "reports": project.reports(run),
        "output": project.console(run),
        "media": media,
        "records": records,
    }


def _about_project(project):
    found = {
        "order": [run.id for run in project.runs()],
        "top": [(each.runs[0].id, *each[1:]) for each in project.top("loss")],
        "views": project.section("views"),
        "definitions": sorted(project.section("definitions").items()),
        "links": sorted(map(repr, project.artifact_links())),
        "artifacts": [{**each, "versions": 0} for each in project.artifacts()],
    }
    for version in (each for artifact in project.artifacts() for each in artifact["versions"]):
        spec = f"{version['name']}:v{version['version']}"
        folder = project.artifact(spec).download(f"downloads/{os.urandom(8).hex()}")
        found[spec] = {**version, "artifact_id": 0, "version_id": 0}
        found[spec, "file"] = Path(folder, "weights.bin").read_bytes()
        found[spec, "lineage"] = {k: sorted(map(repr, v)) for k, v in project.lineage(spec).items()}
        found[version["name"], "moves"] = project.alias_moves(version["name"])
    return found


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for question, answer in expected.items():
        assert (question, found[question]) == (question, answer)
