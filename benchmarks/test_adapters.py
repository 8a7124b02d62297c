import json
import statistics
import subprocess
import sys

import pytest

from benchmarks.conftest import HERE, PEER_PYTHON


@pytest.fixture
def measure(scratch, short):
    """Runs a training of training.py with each contender in turn, in one new process."""

    def run(training, *contenders):
        find = [PEER_PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
        peer_packages = subprocess.check_output(find, text=True).strip()
        arguments = [training, contenders, *((100, 1) if short else (1000, 3)), peer_packages]
        with scratch() as environment:
            done = subprocess.run(
                [sys.executable, HERE / "training.py", json.dumps(arguments)],
                env=environment,
                cwd=environment["TRACKIO_DIR"],
                capture_output=True,
                text=True,
            )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def inside(results, contender):
    return statistics.median(results[contender]["inside"])


def compare_inside(compare, label, results, ours, peer):
    rounds = (iter(results[contender]["inside"]).__next__ for contender in (ours, peer))
    compare(label, *rounds, unit="µs", must=2)


def report_whole(report, label, results, ours):
    mine, bare = (statistics.median(results[each]["whole"]) for each in (ours, "none"))
    report(label, f"{mine:,.0f} ms", f"{bare:,.0f} ms", f"{mine / bare - 1:+.0%}", "", "")


def test_lightning(measure, compare, report):
    both = "stepwell with callback"
    results = measure("lightning_fit", "none", "stepwell", both, "csv", "tensorboard")
    best = min("csv", "tensorboard", key=lambda peer: inside(results, peer))
    label = f"Lightning logger and callback per logged step, beside {best}"
    compare_inside(compare, label, results, both, best)
    for peer in ("csv", "tensorboard"):
        mine, theirs = inside(results, "stepwell"), inside(results, peer)
        figures = f"{mine:.0f} µs", f"{theirs:.0f} µs", f"{theirs / mine:.1f}x"
        report(f"Lightning logger alone per logged step, beside {peer}", *figures, "", "")
    report_whole(report, "Whole tiny Lightning fit, beside no logger", results, both)


def test_transformers(measure, compare, report):
    results = measure("transformers_train", "none", "stepwell", "trackio")
    label = "Transformers callback per logged step, beside Trackio's"
    compare_inside(compare, label, results, "stepwell", "trackio")
    report_whole(report, "Whole tiny Transformers training, beside no logger", results, "stepwell")
