"""The limits that a container or a batch job puts on this process, read from Linux's cgroups."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

OWN_PROCESS = Path("/proc/self")


class Share(NamedTuple):
    limit: float
    used: float


class Cgroups:
    """A limit may be set on any group above ours, as SLURM sets it on the job. The lowest holds."""

    def __init__(self) -> None:
        self._groups: dict[str, list[Path]] = {}  # by controller, which is "" in version 2
        with suppress(OSError, ValueError):
            self._groups = dict(_groups())

    def memory(self) -> Share | None:
        """In bytes. File pages that the system can drop at once do not count as used."""
        found = []
        for controller, limit, used, idle in (
            ("", "memory.max", "memory.current", "inactive_file"),
            ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ):
            for group in self._groups.get(controller, ()):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    most = _number(group / limit)
                    in_use = _number(group / used) - _statistic(group / "memory.stat", idle)
                    found.append(Share(most, max(in_use, 0)))
        return min(found, default=None)

    def cpu(self) -> Share | None:
        """The quota in cores, and the CPU seconds used under it so far."""
        found = []
        for group in self._groups.get("", ()):
            with suppress(OSError, ValueError):
                quota, period = map(int, (group / "cpu.max").read_text().split())
                seconds = _statistic(group / "cpu.stat", "usage_usec") / 1e6
                found.append(Share(quota / period, seconds))
        accounts = self._groups.get("cpuacct", ())
        for group, account in zip(self._groups.get("cpu", ()), accounts, strict=False):
            with suppress(OSError, ValueError):
                if (quota := _number(group / "cpu.cfs_quota_us")) > 0:
                    cores = quota / _number(group / "cpu.cfs_period_us")
                    found.append(Share(cores, _number(account / "cpuacct.usage") / 1e9))
        return min(found, default=None)


def _groups() -> Iterator[tuple[str, list[Path]]]:
    """Find each controller's folders, from our own group up to the highest that is mounted."""
    lines = (line.split(":", 2) for line in (OWN_PROCESS / "cgroup").read_text().splitlines())
    own = {name: PurePosixPath(path) for _, names, path in lines for name in names.split(",")}
    for line in (OWN_PROCESS / "mountinfo").read_text(errors="replace").splitlines():
        _, _, _, root, point, *_, kind, _, options = line.split(" ")
        for name in {"cgroup2": [""], "cgroup": options.split(",")}.get(kind, []):
            if name in own and own[name].is_relative_to(root):
                inside = own[name].relative_to(root)
                yield name, [Path(point, each) for each in (inside, *inside.parents)]


def _number(file: Path) -> int:
    return int(file.read_text())


def _statistic(file: Path, name: str) -> int:
    return int(dict(line.split() for line in file.read_text().splitlines()).get(name, 0))
