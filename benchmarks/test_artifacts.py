import os
import statistics
import subprocess
import sys
import time
from functools import partial

import pytest

MEMORY_LIMIT = 100
SEARCH_LIMIT = 100


@pytest.fixture
def measure(workload):
    return partial(workload, script="artifact_workloads.py")


def write_files(folder, count, size):
    block = os.urandom(min(size, 1_000_000))
    for index in range(count):
        with open(folder / f"{index}.bin", "wb") as file:
            file.write(b"%d" % index)
            file.writelines([block] * (size // len(block)))


def judged(value, limit, short):
    return "" if short else "met" if value < limit else "MISSED"


@pytest.mark.parametrize(("count", "size"), [(1, 2_000_000_000), (10_000, 4_000)])
def test_copying(report, measure, scratch, short, tmp_path, count, size):
    if short:
        count, size = (1, size // 100) if count == 1 else (count // 20, size)
    what = f"a file of {size / 1e6:,.0f} MB" if count == 1 else f"{count:,} files of 4 kB"
    write_files(tmp_path, count, size)

    def fresh(name, *arguments):
        os.sync()  # or each would wait for the writes of the one before
        with scratch() as environment:
            return measure(environment, name, *arguments, str(tmp_path))

    try:
        rounds = [
            {
                "stepwell": fresh("log_and_download", "stepwell"),
                "trackio": fresh("log_and_download", "trackio"),
                "plain": fresh("hash_and_copy"),
            }
            for _ in range(1 if short else 3)
        ]
    finally:
        for file in tmp_path.iterdir():
            file.unlink()
    # The best round: memory that the page cache has never used can double the time of any.
    plain = min(each["plain"]["seconds"] for each in rounds)
    for action in ("Logging", "Downloading"):
        ours, theirs = (
            min(each[tracker][action]["seconds"] for each in rounds)
            for tracker in ("stepwell", "trackio")
        )
        aim = "(aim 2x)" if action == "Logging" else ""
        for peer, seconds, target in (("Trackio", theirs, aim), ("hash-and-copy", plain, "")):
            figures = (f"{ours:.2f} s", f"{seconds:.2f} s", f"{seconds / ours:.1f}x")
            report(f"{action} {what}, beside {peer}", *figures, target, "")
    peak = max(each["stepwell"]["Downloading"]["memory"] for each in rounds)
    verdict = judged(peak, MEMORY_LIMIT, short)
    report(f"Peak memory, {what}", f"{peak:.0f} MB", "", "", f"{MEMORY_LIMIT} MB", verdict)


def command_milliseconds(environment, *arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "stepwell", *arguments]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return (time.perf_counter() - start) * 1000


def test_trace_search(report, measure, scratch, short):
    count = 1000 if short else 100_000
    with scratch() as environment:
        texts = measure(environment, "write_traces", count)  # both search this file
        ours, theirs = (
            measure(environment, "search_traces", tracker, list(texts.values()))
            for tracker in ("stepwell", "trackio")
        )
        searching = ("list", "traces", "--project", "bench", "--search", texts["a rare word"])
        whole, start_up = (
            statistics.median(command_milliseconds(environment, *each) for _ in range(3))
            for each in (searching, ["--version"])
        )
    for kind, (mine, found), (peer, expected) in zip(texts, ours, theirs, strict=True):
        assert found == expected
        figures = (f"{mine:.1f} ms", f"{peer:.1f} ms", f"{peer / mine:.1f}x", f"{SEARCH_LIMIT} ms")
        report(
            f"Search of {count:,} traces for {kind}", *figures, judged(mine, SEARCH_LIMIT, short)
        )
    label = f"Search for a rare word by command, {start_up:.0f} ms of it start-up"
    report(label, f"{whole:.0f} ms", "", "", "", "")
