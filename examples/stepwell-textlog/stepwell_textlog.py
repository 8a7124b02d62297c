"""Writes each run to `textlog/<run id>.log` in the data folder, and watches that disk's space."""

import shutil
from collections.abc import Iterable, Sequence

import stepwell


@stepwell.hookimpl
def stepwell_batch_written(run: stepwell.Run, rows: Sequence[stepwell.Row]) -> None:
    _append(run, (f"step {row.step}: {row.metrics}" for row in rows))


@stepwell.hookimpl
def stepwell_run_finished(run: stepwell.Run) -> None:
    _append(run, [run.status])


@stepwell.hookimpl
def stepwell_collectors(run: stepwell.Run) -> list[stepwell.Collector]:
    def sample() -> dict[str, float]:
        return {"disk/free": shutil.disk_usage(run.data_dir).free / 2**30}

    return [stepwell.Collector(sample, interval=60)]


def _append(run: stepwell.Run, lines: Iterable[str]) -> None:
    folder = run.data_dir / "textlog"
    folder.mkdir(exist_ok=True)
    name = "".join(letter if letter.isalnum() else "_" for letter in run.id)  # users can choose ids
    with open(folder / f"{name}.log", "a", encoding="utf-8") as log:
        log.writelines(f"{line}\n" for line in lines)
