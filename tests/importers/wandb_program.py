"""A program that uses W&B's real client, offline. The tests import the files that it leaves."""

import logging
import math
import sys
import time

import numpy as np
import wandb

pixels = np.zeros((4, 4, 3), np.uint8)
run = wandb.init(
    project="vision",
    id="whole",
    name="first",
    group="sweep",
    job_type="train",
    tags=["a", "b"],
    config={"lr": 0.1, "optimizer": {"name": "adam"}, "password": "hunter2222"},
    settings=wandb.Settings(x_stats_sampling_interval=0.1, capture_loggers={"own": "INFO"}),
)
run.define_metric("val/*", step_metric="epoch", summary="max")
print("starting with hf_" + "a1B2" * 4, "a1B2" * 5, sep="")
for line in ("-----BEGIN PRIVATE KEY-----", "c2VjcmV0" * 8, "-----END PRIVATE KEY-----"):
    print(line)
print("10%\r100%", file=sys.stderr)
logging.getLogger("own").warning("careful")
run.log({"loss": 1.5, "count": 2**60 + 1, "text": 'é"', "good": True, "none": None, "epoch": 0})
run.log({"odd": {"nan": math.nan, "deep": {"low": -math.inf}}, "list": [1, 2]})
for step, accuracy in ((10, 0.75), (20, 0.5)):
    run.log({"val/acc": accuracy, "epoch": step // 10}, step=step, commit=True)
run.log(
    {
        "image": wandb.Image(pixels + 1, caption="one"),
        "images": [wandb.Image(pixels + 2, caption="two"), wandb.Image(pixels + 3)],
        "sound": wandb.Audio(np.zeros(80), 8000),
        "pages": [wandb.Html("<b>bold</b>")],
        "histogram": wandb.Histogram([1, 2, 3], num_bins=2),
        "table": wandb.Table(["n", "word"], [[1, "x"], [2, "y"]]),
        "cloud": wandb.Object3D(np.zeros((3, 3))),
    }
)
run.summary.update({"loss": 9, "epoch": 99, "gone": 1, "scores": {"x": 1}})
run.summary["scores"]["y"] = 2
del run.summary["gone"]
run.log({"loss": 0.25, "long": "x" * 70_000})  # which spans three blocks
run.config.update({"lr": 0.2}, allow_val_change=True)
run.name, run.notes, run.tags = "renamed", "went well", ["b", "c"]
run.alert("Done", "at last", level=wandb.AlertLevel.ERROR)
print("bye", end="")
time.sleep(0.15)
run.finish()

for name, code in {"failed": 3, "killed": 255, "preempted": 1, "resumed": 1}.items():
    run = wandb.init(project="vision", id=name)
    run.log({"loss": 2})
    if name == "preempted":
        run.mark_preempting()
    run.finish(code)
with wandb.init(project="vision", id="fork", fork_from="whole?_step=1") as run:
    run.log({"loss": 4})
with wandb.init(project="other", id="long") as run:
    for step in range(300):
        run.log({"square": step * step, "third": step / 3})
time.sleep(1)  # a folder is named by the second
with wandb.init(project="vision", id="resumed", resume="allow") as run:
    run.log({"loss": 3})
