"""What capture costs a script. Run as `failure_workloads.py NAME JSON_ARGUMENTS`."""

import json
import os
import sys
import time
from importlib import import_module


def _per_line(count):
    start = time.thread_time()
    for step in range(count):
        print(f"epoch 3 step {step}: loss=0.4321 lr=3.0e-04 grad_norm=1.234")
    return (time.thread_time() - start) / count * 1e6


def printing(tracker, count):
    """Microseconds that capture adds to a line, on the thread that prints it."""
    with open(os.devnull, "w") as sys.stdout:
        bare = _per_line(count)
        run = import_module(tracker).init(project="bench", capture_console=True)
        time.sleep(0.5)
        captured = _per_line(count)
        run.finish()
    sys.stdout = sys.__stdout__
    return captured - bare


def starting(disabled):
    """Milliseconds that a process's first `init` takes."""
    os.environ["STEPWELL_DISABLE_PLUGINS"] = disabled
    import stepwell

    start = time.perf_counter()
    with stepwell.init("bench"):
        return (time.perf_counter() - start) * 1e3


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
