"""Feeds our parsers damaged input. A crash, a hang or an unreadable project is a finding."""

import argparse
import contextlib
import io
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback

from tests_slow.fuzzing.targets import TARGETS, clear

MEMORY = 3 << 30
CPU_SECONDS = 20  # for one input


def hang(*_):
    raise KeyboardInterrupt(f"one input took {CPU_SECONDS} s")  # which nothing of ours catches


def fuzz(name, seed, seconds):
    """Returns how many kinds of finding there were."""
    seen, first = set(), seed
    with TARGETS[name]() as attempt:
        end = time.process_time() + seconds
        while seed == first or time.process_time() < end:
            clear()
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            try:
                with contextlib.redirect_stderr(io.StringIO()) as said:
                    attempt(random.Random(seed))
            except (Exception, KeyboardInterrupt) as error:
                frames = traceback.extract_tb(error.__traceback__)
                if (kind := (type(error), *frames[-1][:2])) not in seen:
                    seen.add(kind)
                    where = "".join(traceback.format_list(frames[-4:]))
                    print(
                        f"{name} --seed {seed}: {error!r:.400}\n{where}{said.getvalue()[-900:]}",
                        flush=True,
                    )
                if isinstance(error, KeyboardInterrupt) and not error.args:
                    raise
            seed += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{name}: {seed - first:,} inputs, {len(seen)} kind(s) of finding", flush=True)
    return len(seen)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--target", choices=TARGETS, action="append", help="by default, all")
parser.add_argument("--seconds", type=float, default=180, help="of CPU time, for each")
parser.add_argument("--seed", type=int, default=0, help="of the first input")
options = parser.parse_args()
resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
signal.signal(signal.SIGPROF, hang)
findings = 0
for target in options.target or TARGETS:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CONFIG_HOME"] = folder
        findings += fuzz(target, options.seed, options.seconds)
sys.exit(bool(findings))
