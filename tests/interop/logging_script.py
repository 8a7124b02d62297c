"""Logs the same project with either tracker."""

import math
from pathlib import Path

import numpy as np

PIXELS = np.arange(144, dtype=np.uint8).reshape(6, 8, 3)
MESSAGES = [{"role": "user", "content": "Où?"}, {"role": "assistant", "content": "In Paris"}]


def log_project(tracker, project):
    config = {"lr": 0.1, "layers": [8, 4], "optimizer": {"name": "sgd"}}
    tracker.init(project, name="base", group="g", config=config, auto_log_cpu=False)
    for step in range(5):
        tracker.log({"train/loss": 1 / (step + 1), "epoch": step // 2})
    tracker.log({"val": {"f1": 0.5}, "note": "é", "ok": True, "sizes": [1, 2], "gap": None}, 4)
    tracker.log({"train/loss": math.nan, "id": 7})
    tracker.log(
        {
            "picture": tracker.Image(PIXELS, caption="a cat"),
            "page": tracker.Html("<b>bold</b>"),
            "report": tracker.Markdown("# Title"),
            "weights": tracker.Histogram(np.arange(10.0), num_bins=3),
            "table": tracker.Table(columns=["n", "word"], data=[[1, "one"], [2, "two"]]),
        }
    )
    tracker.log({"chat": tracker.Trace(MESSAGES, metadata={"reward": 1.0})})
    tracker.log_system({"fan": 3})
    tracker.alert("Plateau", "for 3 steps", tracker.AlertLevel.INFO)
    Path("weights.txt").write_text("w1")
    tracker.log_artifact("weights.txt", name="model", type="model", aliases=["best"])
    tracker.save("weights.txt")
    tracker.finish()

    tracker.init(project, name="tuned", config={"lr": 0.01}, auto_log_cpu=False)
    tracker.use_artifact("model:best")
    tracker.log({"train/loss": 0.25}, step=10)
    tracker.finish()

    tracker.init(project, name="prepare", auto_log_cpu=False)  # it logs no row
    tracker.log_artifact("weights.txt", name="data", type="dataset")
    tracker.finish()
