"""The demo's runs: one makes the data, a sweep trains on it, and three go on from the best."""

import math
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import stepwell
from stepwell_integrations.demo import answers, findings
from stepwell_integrations.demo.network import Examples, Network, spirals
from stepwell_integrations.demo.picture import decision_regions

PROJECT = "demo"
STEPS = 1000
_BATCH = 64
_VALIDATE_EVERY = 40
_SAVE_EVERY = 200
_FORKED_AT = 600
_PROMPTS, _TRACES = 8, 30
_SPLITS = {"train": 4000, "val": 600, "test": 600}


class Trial(NamedTuple):
    lr: float
    width: int
    seed: int
    precision: str = "float32"

    @property
    def group(self) -> str:
        return f"w{self.width}-lr{self.lr:g}" + ("-fp16" if self.precision == "float16" else "")

    @property
    def config(self) -> dict[str, Any]:
        return {**self._asdict(), "steps": STEPS, "batch_size": _BATCH, "optimizer": "sgd"}

    @property
    def notes(self) -> str:
        risk = " The softmax is not shifted, so **float16** may overflow."
        return f"{self.width} hidden units, by plain SGD." + risk * (self.precision == "float16")


_RATES, _WIDTHS, _SEEDS = (0.05, 0.15, 0.4), (16, 32), range(3)
_TRIALS = [Trial(lr, width, seed) for width, lr, seed in product(_WIDTHS, _RATES, _SEEDS)]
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
        sweep.anneal(ranked[0])
        sweep.widen(ranked[0])
        sweep.test(ranked)
    findings.save_views(stepwell.Project(PROJECT, folder))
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
        name, tags = f"{trial.group}-s{trial.seed}", ["sweep"]
        run = stepwell.init(
            PROJECT, name, trial.config, trial.group, tags, notes=trial.notes, dir=self._folder
        )
        with suppress(PreemptedError), run:
            network = Network.untrained(trial.width, trial.precision, trial.seed)
            self._fit(run, trial, network, 0)
            return run.id
        step = _PREEMPTED_AT // _SAVE_EVERY * _SAVE_EVERY + 1
        with stepwell.init(
            PROJECT, id=run.id, resume="must", from_step=step, dir=self._folder
        ) as resumed:
            resumed.alert("Resumed", f"The checkpoint of step {step - 1} was loaded.", "info")
            self._fit(resumed, trial, _loaded(self._checkpoint(run.id, step - 1)), step)
        return run.id

    def anneal(self, best: stepwell.RunView) -> None:
        trial = Trial(best.config["lr"] / 4, best.config["width"], best.config["seed"])
        notes = (
            f"A fork of `{best.name}`, at a quarter of its learning rate from step {_FORKED_AT}."
        )
        options: dict[str, Any] = {"notes": notes, "fork_from": (best.id, _FORKED_AT)}
        config = best.config | {"anneal_by": 4}
        with stepwell.init(
            PROJECT, "anneal", config, "annealed", dir=self._folder, **options
        ) as run:
            self._fit(run, trial, _loaded(self._checkpoint(best.id, _FORKED_AT)), _FORKED_AT + 1)

    def widen(self, best: stepwell.RunView) -> None:
        trial = Trial(best.config["lr"], 2 * best.config["width"], best.config["seed"])
        notes = "This run **fails on purpose**: it loads a checkpoint into a wider network."
        run = stepwell.init(PROJECT, "widen", trial.config, notes=notes, dir=self._folder)
        with suppress(ValueError), run:
            _say(f"Loading {best.name} into {trial.width} hidden units, which fails on purpose")
            network = Network.untrained(trial.width, trial.precision, trial.seed)
            network.w1[:] = _loaded(self._checkpoint(best.id, STEPS)).w1

    def _checkpoint(self, run_id: str, step: int) -> Path:
        return self._scratch / f"{run_id}-{step}.npz"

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
                np.savez(self._checkpoint(run.id, step), **vars(network))
                (file := self._scratch / "regions.png").write_bytes(decision_regions(network, val))
                caption = f"{metrics['val/accuracy']:.1%} correct"
                metrics["decision regions"] = stepwell.Image(file, caption)
                metrics["completions"] = answers.completions(network, val, _PROMPTS)
            run.log(metrics, step)
            if diverged or step == STEPS:
                _say(
                    f"step {step}: loss {learnt['loss']:.3f}, {metrics['val/accuracy']:.1%} correct"
                )
            if diverged:
                return
        model = stepwell.Artifact("model", "model", "One hidden layer.", network.score(val))
        model.add_file(self._checkpoint(run.id, STEPS), "weights.npz")
        self._models[run.id] = run.log_artifact(model)

    def test(self, ranked: list[stepwell.RunView]) -> None:
        with stepwell.init(PROJECT, "test-best", tags=["test"], dir=self._folder) as run:
            for each in (ranked[1], ranked[0]):  # so that the alias has a move to show
                run.alias_artifact(self._models[each.id], "best")
            files = run.use_artifact("model:best").download(self._scratch / "best")
            network = _loaded(Path(files, "weights.npz"))
            [test] = self._splits(run, "test")
            score = network.score(test)
            _say(f"{ranked[0].name} on {len(test.labels)} unseen points:")
            for name, value in score.items():
                _say(f"  {name} {value:.3f}")
            asked = zip(test.points[:_TRACES], test.labels[:_TRACES], strict=True)
            run.log(
                {f"test/{name}": value for name, value in score.items()}
                | {"mistakes": answers.mistakes(network, test)}
                | {"findings": findings.report(ranked, score["accuracy"], len(test.labels))}
                | {"questions": [answers.trace(network, ranked[0].name, *each) for each in asked]}
            )

    def _splits(self, run: stepwell.Run, *names: str) -> list[Examples]:
        files = run.use_artifact("spirals").download(self._scratch / "data")
        return [Examples(*_arrays(Path(files, f"{name}.npz"))) for name in names]


def _say(line: str) -> None:
    """Print a line, which the run keeps for its Logs page."""
    sys.stderr.write(f"{line}\n")


def _arrays(file: Path) -> list[Any]:
    with np.load(file) as stored:
        return list(stored.values())


def _loaded(file: Path) -> Network:
    return Network(*_arrays(file))
