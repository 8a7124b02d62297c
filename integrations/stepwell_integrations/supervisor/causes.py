"""Works out why a process died, from its status, the job's output, the kernel and Slurm."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
FATAL = "Fatal Python error: "
_STACK = re.compile(
    rf"{FATAL}(.*)\n(?:(?:Python runtime state.*|(?:Current t|T)hread 0x.*|  .*|)\n)*"
)
_TORCHRUN = re.compile(r"Root Cause \(first observed failure\):[^=]*?exitcode +: (-?\d+)")
_STOPS = {"PREEMPTED": "pre-empted", "REQUEUED": "requeued"}


class Cause(NamedTuple):
    text: str
    is_stopped: bool = False


def oom_kills() -> int:
    """Count the processes of our control group that the kernel has killed for lack of memory."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.oom_control" if controllers else "memory.events"
                own = Path(path.lstrip("/"))
                for file in (CGROUPS / controllers / each / name for each in (own, *own.parents)):
                    if file.exists() and (n := re.search(r"oom_kill (\d+)", file.read_text())):
                        return int(n[1])
    return 0


def find_cause(status: int | None, is_own: bool, output: str, was_oom_killed: bool) -> Cause:
    """`status` is the command's, if it has ended, and `is_own` if that is the dead process."""
    if not is_own:
        status = _behind_launcher(status, output)
    stacks = list(_STACK.finditer(output))
    if status in (-signal.SIGTERM, -signal.SIGKILL, -signal.SIGUSR1) and (ruling := _slurms()):
        return ruling
    if was_oom_killed and status in (None, -signal.SIGKILL):
        return Cause("Out of memory: killed by the kernel")
    if status is None:
        cause = stacks[-1][1] if stacks else "Died, while the command that started it went on"
    elif status < 0:
        cause = f"Killed by {_name_of(-status)}"
    else:
        cause = f"Exit status {status}"
    return Cause(f"{_of_current_thread(stacks[-1][0])}\n{cause}" if stacks else cause)


def _of_current_thread(stacks: str) -> str:
    """Drop the other threads' stacks, which stay in the output."""
    others = r"(?m)^Thread 0x.*\n(?:  .*\n)*\n?"
    return (re.sub(others, "", stacks) if "Current thread" in stacks else stacks).rstrip()


def _behind_launcher(status: int | None, output: str) -> int | None:
    """torchrun prints the status of the first worker to fail, and a shell adds 128 to a signal."""
    if found := _TORCHRUN.findall(output):
        return int(found[-1])
    if status and 128 < status < 128 + signal.NSIG:
        return 128 - status
    return status or None


def _name_of(number: int) -> str:
    with suppress(ValueError):
        name, meaning = signal.Signals(number).name, signal.strsignal(number)
        return name if name in ("SIGKILL", "SIGTERM") else f"{name} ({meaning})"
    return f"signal {number}"


def _slurms() -> Cause | None:
    """Ask Slurm, which ends a job with the same signals whatever its reason."""
    if not (job := os.environ.get("SLURM_JOB_ID", "")).isdecimal():
        return None
    try:
        asked = subprocess.run(
            ["scontrol", "show", "job", job],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    facts = dict(re.findall(r"(\w+)=(\S+)", asked.stdout.decode(errors="replace")))
    if facts.get("PreemptTime", "None") != "None":
        return Cause(_STOPS["PREEMPTED"], True)
    if stop := _STOPS.get(facts.get("JobState", "")):
        return Cause(stop, True)
    is_late = facts.get("JobState") == "TIMEOUT" or facts.get("Reason") == "TimeLimit"
    return Cause("Killed at Slurm's time limit") if is_late else None
