"""CPU, memory, disk, network and our processes, under Trackio's keys and in its units."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import stepwell
from stepwell_integrations.collectors import readings
from stepwell_integrations.collectors.readings import GIB, MIB, Reading

if TYPE_CHECKING:
    from stepwell_integrations.collectors.cgroups import Cgroups

_TOO_SHORT = 0.1  # seconds, for a run to have rates of its own
_RECENT = 1.0


class _Sample(NamedTuple):
    process: int
    time: float
    totals: dict[str, tuple[float, float]]
    values: Reading


_latest: _Sample | None = None


@stepwell.hookimpl
def stepwell_init_options() -> list[str]:
    return ["auto_log_cpu", "cpu_log_interval"]


@stepwell.hookimpl
def stepwell_collectors(run: stepwell.Run) -> list[stepwell.Collector]:
    if not readings.is_enabled(run, "cpu"):
        return []
    return [readings.collector(run, "cpu", Machine().sample)]


class Machine:
    def __init__(self) -> None:
        import psutil

        self._psutil: Any = psutil
        self._process: Any = psutil.Process()
        self._children: list[Any] = []
        self._own_load = 0.0
        self._started = time.perf_counter()
        self._rated = (self._own_cpu, self._cpu, self._quota, self._disk, self._network)
        self._earlier = _recent_sample()
        self._totals = dict(self._earlier.totals) if self._earlier else {}
        readings.read_all([self._cpu] if self._earlier else self._rated)  # a rate needs a start

    @cached_property
    def _cgroups(self) -> "Cgroups":
        from stepwell_integrations.collectors.cgroups import Cgroups

        return Cgroups()

    def sample(self) -> Reading:
        """Read the sensors. That takes longer than a very short run, so such runs share samples."""
        global _latest
        earlier, self._earlier = self._earlier, None
        if earlier and time.perf_counter() < self._started + _TOO_SHORT:
            return earlier.values
        # The job's own figures come later, and replace the machine's.
        sizes = (self._cores, self._frequency, self._memory, self._job_memory, self._swap)
        others = (self._own_memory, self._threads, self._temperatures, self._battery)
        values = readings.read_all((*self._rated, *sizes, *others))
        _latest = _Sample(os.getpid(), time.perf_counter(), dict(self._totals), values)
        return values

    def _cpu(self) -> Reading:
        every = dict(enumerate(self._psutil.cpu_percent(percpu=True)))
        # Some containers number their cores afresh, so that the allowed ones are not among them.
        allowed = self._allowed_cores()
        loads = {core: every[core] for core in allowed} if every.keys() >= set(allowed) else every
        if not any(every.values()):  # too soon for the counters to tick, so only our share is known
            return {"cpu/utilization": min(self._own_load / len(loads), 100.0)}
        each = {f"cpu/{core}/utilization": load for core, load in loads.items()}
        return {"cpu/utilization": sum(loads.values()) / len(loads), **each}

    def _quota(self) -> Reading:
        cores, quota = len(self._allowed_cores()), self._cgroups.cpu()
        if quota is None or quota.limit >= cores:
            return {"cpu/limit": cores}
        rate = self._rates({"cpu/utilization": 100 * quota.used / quota.limit})
        return {"cpu/limit": quota.limit, **{key: min(each, 100.0) for key, each in rate.items()}}

    def _allowed_cores(self) -> list[int]:
        if hasattr(self._process, "cpu_affinity"):  # macOS has none
            return list(self._process.cpu_affinity())
        return list(range(self._psutil.cpu_count()))

    def _cores(self) -> Reading:
        logical, count = len(self._allowed_cores()), self._psutil.cpu_count
        physical = count(logical=False) if logical == count() else None
        return _known({"cpu/count_logical": logical, "cpu/count_physical": physical})

    def _frequency(self) -> Reading:
        megahertz = self._psutil.cpu_freq()
        return _known({"cpu/frequency": megahertz.current, "cpu/frequency_max": megahertz.max})

    def _memory(self) -> Reading:
        return _usage("memory", self._psutil.virtual_memory(), "used", "total", "available")

    def _job_memory(self) -> Reading:
        machine, job = self._psutil.virtual_memory(), self._cgroups.memory()
        if job is None or job.limit >= machine.total:
            return {}
        free = min(max(job.limit - job.used, 0), machine.available)
        sizes = {"memory/total": job.limit, "memory/used": job.used, "memory/available": free}
        in_gib = {key: size / GIB for key, size in sizes.items()}
        return {**in_gib, "memory/percent": 100 * job.used / job.limit}

    def _swap(self) -> Reading:
        return _usage("swap", self._psutil.swap_memory(), "used", "total")

    def _disk(self) -> Reading:
        disk = self._psutil.disk_io_counters()
        return self._rates(
            {
                "disk/read_mb_per_sec": disk.read_bytes / MIB,
                "disk/write_mb_per_sec": disk.write_bytes / MIB,
                "disk/read_iops": disk.read_count,
                "disk/write_iops": disk.write_count,
            }
        )

    def _network(self) -> Reading:
        network = self._psutil.net_io_counters()
        return self._rates(
            {
                "network/sent_mb_per_sec": network.bytes_sent / MIB,
                "network/recv_mb_per_sec": network.bytes_recv / MIB,
            }
        )

    def _own_cpu(self) -> Reading:
        """A worker that has ended counts in its parent's times, so the sum never falls."""
        self._children = self._process.children(recursive=True)
        ended = sum(self._process.cpu_times()[2:4])
        seconds = time.process_time() + ended + self._of_children(lambda c: sum(c.cpu_times()[:4]))
        rate = self._rates({"process/cpu_percent": 100 * seconds})
        self._own_load = sum(rate.values())
        return rate

    def _own_memory(self) -> Reading:
        """Forked workers share most of their pages with us, so only their private ones count."""
        private = self._of_children(lambda child: child.memory_full_info().uss)
        return {"process/memory": (self._process.memory_info().rss + private) / GIB}

    def _threads(self) -> Reading:
        others = self._of_children(lambda child: child.num_threads())
        return {"process/threads": self._process.num_threads() + others}

    def _of_children(self, measure: Callable[[Any], float]) -> float:
        total = 0.0
        for child in self._children:
            with suppress(self._psutil.Error):  # it has just ended
                total += measure(child)
        return total

    def _temperatures(self) -> Reading:
        return {
            f"temp/{sensor.label or f'{chip}_{index}'}": sensor.current
            for chip, sensors in self._psutil.sensors_temperatures().items()
            for index, sensor in enumerate(sensors)
        }

    def _battery(self) -> Reading:
        battery = self._psutil.sensors_battery()
        plugged = int(bool(battery.power_plugged))
        return {"battery/percent": battery.percent, "battery/power_plugged": plugged}

    def _rates(self, totals: Reading) -> Reading:
        """How fast each total has grown since it was last seen."""
        now, rates = time.perf_counter(), {}
        for key, total in totals.items():
            then, before = self._totals.get(key, (now, total))
            self._totals[key] = (now, total)
            if now > then:
                rates[key] = max(total - before, 0) / (now - then)
        return rates


def _recent_sample() -> _Sample | None:
    is_ours = _latest is not None and _latest.process == os.getpid()
    return _latest if _latest and is_ours and time.perf_counter() < _latest.time + _RECENT else None


def _usage(name: str, memory: Any, *sizes: str) -> Reading:
    in_gib = {f"{name}/{size}": getattr(memory, size) / GIB for size in sizes}
    return {**in_gib, f"{name}/percent": memory.percent}


def _known(values: Mapping[str, float | None]) -> Reading:
    return {key: value for key, value in values.items() if value}
