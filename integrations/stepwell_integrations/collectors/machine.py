"""CPU, memory, disk, network and this process, under Trackio's keys and in its units."""

import time
from collections.abc import Mapping
from typing import Any

import stepwell
from stepwell_integrations.collectors import readings
from stepwell_integrations.collectors.readings import GIB, MIB, Reading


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
        self._process = psutil.Process()
        self._totals: dict[str, tuple[float, float]] = {}
        # Containers hide some of these, and each system lacks a few.
        self._missing = (psutil.Error, OSError, AttributeError, NotImplementedError, ValueError)
        self._rated = (self._cpu, self._disk, self._network)
        readings.read_all(self._rated, *self._missing)  # a rate needs a first reading

    def sample(self) -> Reading:
        others = (self._cores, self._frequency, self._memory, self._swap, self._own_process)
        sensors = (*self._rated, *others, self._temperatures, self._battery)
        return readings.read_all(sensors, *self._missing)

    def _cpu(self) -> Reading:
        loads = self._psutil.cpu_percent(percpu=True)
        own = self._rates({"process/cpu_percent": 100 * time.process_time()})
        if not any(loads):  # too soon for the system's counters to tick, so only our share is known
            return {"cpu/utilization": min(sum(own.values()) / (len(loads) or 1), 100.0), **own}
        each = {f"cpu/{core}/utilization": load for core, load in enumerate(loads)}
        return {"cpu/utilization": sum(loads) / len(loads), **each, **own}

    def _cores(self) -> Reading:
        count = self._psutil.cpu_count
        return _known({"cpu/count_logical": count(), "cpu/count_physical": count(logical=False)})

    def _frequency(self) -> Reading:
        megahertz = self._psutil.cpu_freq()
        return _known({"cpu/frequency": megahertz.current, "cpu/frequency_max": megahertz.max})

    def _memory(self) -> Reading:
        return _usage("memory", self._psutil.virtual_memory(), "used", "total", "available")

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

    def _own_process(self) -> Reading:
        return {
            "process/memory": self._process.memory_info().rss / GIB,
            "process/threads": self._process.num_threads(),
        }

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


def _usage(name: str, memory: Any, *sizes: str) -> Reading:
    in_gib = {f"{name}/{size}": getattr(memory, size) / GIB for size in sizes}
    return {**in_gib, f"{name}/percent": memory.percent}


def _known(values: Mapping[str, float | None]) -> Reading:
    return {key: value for key, value in values.items() if value}
