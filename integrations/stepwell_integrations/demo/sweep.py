"""The demo's runs: one makes the data, a sweep trains on it, and one tests the best model."""

import math
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import stepwell
from stepwell_integrations.demo.network import Examples, Network, spirals
from stepwell_integrations.demo.picture import decision_regions

PROJECT = "demo"
STEPS = 1000
_BATCH = 64
_VALIDATE_EVERY = 40
_SAVE_EVERY = 200
_SPLITS = {"train": 4000, "val": 600, "test": 600}
_REPORT = """\
# {name} is the best of {count} runs

It classifies **{accuracy:.1%}** of {tested} unseen points correctly. The model is `model:best`.

| Run | Learning rate | Width | Validation accuracy |
|---|--:|--:|--:|
{rows}

## Diverged

{diverged}
"""


class Trial(NamedTuple):
    lr: float
    width: int
    seed: int
    precision: str = "float32"

    @property
    def group(self) -> str:
        return f"w{self.width}-lr{self.lr:g}" + ("-fp16" if self.precision == "float16" else "")


_TRIALS = [Trial(lr, width, seed) for width, lr, seed in product((8, 32), (0.05, 0.4), range(3))]
_TRIALS.append(Trial(0.4, 32, 0, "float16"))
_PREEMPTED, _PREEMPTED_AT = Trial(0.05, 32, 2), 530


class PreemptedError(Exception):
    """Stands in for a cluster that takes its machine back."""


def run_sweep(folder: str | None) -> list[stepwell.RunView]:
    """Returns the training runs, best first."""
    with TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        sweep = _Sweep(folder, Path(scratch))
        sweep.prepare()
        ids = list(map(sweep.train, _TRIALS))
        standings = stepwell.Project(PROJECT, folder).top("val/accuracy", ids)
        ranked = [standing.runs[0] for standing in standings]
        sweep.test(ranked)
    return ranked


class _Sweep:
    def __init__(self, folder: str | None, scratch: Path) -> None:
        self._folder = folder
        self._scratch = scratch
        self._models: dict[str, stepwell.Artifact] = {}

    def prepare(self) -> None:
        with stepwell.init(PROJECT, "prepare-data", tags=["data"], dir=self._folder) as run:
            data = stepwell.Artifact("spirals", "dataset", "Points on three arms.", _SPLITS)
            for seed, (split, count) in enumerate(_SPLITS.items()):
                np.savez(file := self._scratch / f"{split}.npz", *spirals(count, seed))
                data.add_file(file)
            run.log_artifact(data)

    def train(self, trial: Trial) -> str:
        config = {**trial._asdict(), "steps": STEPS, "batch_size": _BATCH, "optimizer": "sgd"}
        name, tags = f"{trial.group}-s{trial.seed}", ["sweep"]
        run = stepwell.init(PROJECT, name, config, trial.group, tags, dir=self._folder)
        with suppress(PreemptedError), run:
            network = Network.untrained(trial.width, trial.precision, trial.seed)
            self._fit(run, trial, network, 0)
            return run.id
        step = _PREEMPTED_AT // _SAVE_EVERY * _SAVE_EVERY + 1
        with stepwell.init(
            PROJECT, id=run.id, resume="must", from_step=step, dir=self._folder
        ) as resumed:
            resumed.alert("Resumed", f"The checkpoint of step {step - 1} was loaded.", "info")
            self._fit(resumed, trial, _loaded(self._scratch / "weights.npz"), step)
        return run.id

    def _fit(self, run: stepwell.Run, trial: Trial, network: Network, first_step: int) -> None:
        train, val = self._splits(run, "train", "val")
        random = np.random.default_rng([trial.seed, first_step])
        for step in range(first_step, STEPS + 1):
            if (trial, step, first_step) == (_PREEMPTED, _PREEMPTED_AT, 0):
                raise PreemptedError("the demo stops this run on purpose, in order to resume it")
            rows = random.integers(len(train.labels), size=_BATCH)
            learnt = network.learn(Examples(train.points[rows], train.labels[rows]), trial.lr)
            metrics: dict[str, Any] = {f"train/{name}": value for name, value in learnt.items()}
            diverged = not math.isfinite(learnt["loss"])
            if step % _VALIDATE_EVERY == 0 or diverged:
                metrics |= {f"val/{name}": value for name, value in network.score(val).items()}
                metrics["weights/output"] = stepwell.Histogram(network.w2, num_bins=16)
            if step % _SAVE_EVERY == 0:
                np.savez(self._scratch / "weights.npz", **vars(network))
                (file := self._scratch / "regions.png").write_bytes(decision_regions(network, val))
                caption = f"{metrics['val/accuracy']:.1%} correct"
                metrics["decision regions"] = stepwell.Image(file, caption)
            run.log(metrics, step)
            if diverged:
                return
        model = stepwell.Artifact("model", "model", "One hidden layer.", network.score(val))
        model.add_file(self._scratch / "weights.npz")
        self._models[run.id] = run.log_artifact(model)

    def test(self, ranked: list[stepwell.RunView]) -> None:
        with stepwell.init(PROJECT, "test-best", tags=["test"], dir=self._folder) as run:
            run.alias_artifact(self._models[ranked[0].id], "best")
            files = run.use_artifact("model:best").download(self._scratch / "best")
            network = _loaded(Path(files, "weights.npz"))
            [test] = self._splits(run, "test")
            score = network.score(test)
            run.log(
                {f"test/{name}": value for name, value in score.items()}
                | {"mistakes": _mistakes(network, test), "findings": _report(ranked, score)}
            )

    def _splits(self, run: stepwell.Run, *names: str) -> list[Examples]:
        files = run.use_artifact("spirals").download(self._scratch / "data")
        return [Examples(*_arrays(Path(files, f"{name}.npz"))) for name in names]


def _arrays(file: Path) -> list[Any]:
    with np.load(file) as stored:
        return list(stored.values())


def _loaded(file: Path) -> Network:
    return Network(*_arrays(file))


def _mistakes(network: Network, examples: Examples) -> stepwell.Table:
    table = stepwell.Table(["x", "y", "arm", "predicted", "confidence"])
    arms = ("blue", "orange", "green")
    for point, label, chances in zip(*examples, network.chances(examples.points), strict=True):
        if (guess := chances.argmax()) != label:
            table.add_data(*point, arms[label], arms[guess], chances[guess])
    return table


def _report(ranked: list[stepwell.RunView], score: dict[str, float]) -> stepwell.Markdown:
    rows = (
        f"| {r.name} | {r.config['lr']} | {r.config['width']} | {r.summary['val/accuracy']:.1%} |"
        for r in ranked[:5]
    )
    diverged = (
        f"- {run.name} at step {run.last_step}, in `{run.config['precision']}`."
        for run in ranked
        if run.diverged
    )
    facts = {"name": ranked[0].name, "count": len(ranked), "tested": _SPLITS["test"], **score}
    return stepwell.Markdown(
        _REPORT.format(**facts, rows="\n".join(rows), diverged="\n".join(diverged) or "None did.")
    )
