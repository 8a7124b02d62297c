"""Each visible NVIDIA GPU, under Trackio's keys and in its units."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import stepwell
from stepwell_integrations.collectors import readings
from stepwell_integrations.collectors.readings import GIB, Reading

# One of these exists wherever Linux has the driver: native, in a container, or under WSL.
_DRIVER_FILES = ("/proc/driver/nvidia", "/dev/nvidiactl", "/usr/lib/wsl/lib/libnvidia-ml.so.1")
# NVML's bits for why the clocks are held down.
_THROTTLES = {"thermal": 0x60, "power": 0x4, "hw_slowdown": 0x8, "apps": 0x2}
_TOTALS: dict[str, tuple[str, Callable[[Sequence[float]], float]]] = {
    "mean_utilization": ("utilization", lambda values: sum(values) / len(values)),
    "total_allocated_memory": ("allocated_memory", sum),
    "total_power": ("power", sum),
    "max_temp": ("temp", max),
}


@stepwell.hookimpl
def stepwell_init_options() -> list[str]:
    return ["auto_log_gpu", "gpu_log_interval"]


@stepwell.hookimpl
def stepwell_collectors(run: stepwell.Run) -> list[stepwell.Collector]:
    cards = _visible_cards() if readings.is_enabled(run, "gpu") and _may_have_driver() else {}
    if not cards and run.options.get("auto_log_gpu"):
        stepwell.notify("auto_log_gpu is set, but no NVIDIA GPU is visible.")
    return [readings.collector(run, "gpu", lambda: _sample(_as_in_cuda(cards)))] if cards else []


def _may_have_driver() -> bool:
    """Asked first, because importing `pynvml` takes longer than the rest of `init`."""
    if sys.platform == "win32" or "pynvml" in sys.modules:
        return True
    return any(map(os.path.exists, _DRIVER_FILES))


def _visible_cards() -> dict[int, "Card"]:
    """The cards by the index that CUDA gives them."""
    import pynvml

    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return {}
    handles, uuids = {}, {}
    for index in range(count):
        with suppress(pynvml.NVMLError):  # a scheduler may deny access to other jobs' cards
            handles[index] = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuids[index] = pynvml.nvmlDeviceGetUUID(handles[index])
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return {index: Card(pynvml, handle) for index, handle in enumerate(handles.values())}
    cards = {}
    for position, name in enumerate(map(str.strip, listed.split(","))):
        if name.startswith("MIG-"):
            with suppress(pynvml.NVMLError):
                cards[position] = Card(pynvml, pynvml.nvmlDeviceGetHandleByUUID(name))
            continue
        if re.fullmatch("[0-9]+", name):
            matches = list(handles)[int(name) : int(name) + 1]
        else:
            matches = [index for index, uuid in uuids.items() if name and uuid.startswith(name)]
        if len(matches) != 1:
            break  # as CUDA does
        cards[position] = Card(pynvml, handles[matches[0]])
    return cards


def _as_in_cuda(cards: dict[int, "Card"]) -> dict[int, "Card"]:
    """Correct the numbering once PyTorch has started CUDA, which puts the fastest card first."""
    import pynvml

    # No call here may start CUDA: that takes memory on the card, and breaks forked workers.
    with suppress(AttributeError, KeyError, RuntimeError, pynvml.NVMLError):
        cuda = sys.modules["torch"].cuda
        if cuda.is_initialized() and "MIG-" not in os.environ.get("CUDA_VISIBLE_DEVICES", ""):
            uuids = [
                f"GPU-{cuda.get_device_properties(i).uuid}" for i in range(cuda.device_count())
            ]
            known = {card.uuid: card for card in cards.values()}
            found = [
                known.get(uuid) or Card(pynvml, pynvml.nvmlDeviceGetHandleByUUID(uuid))
                for uuid in uuids
            ]
            cards.clear()
            cards.update(enumerate(found))
    return cards


def _sample(cards: dict[int, "Card"]) -> Reading:
    each = {index: card.read() for index, card in cards.items()}
    metrics = {f"gpu/{index}/{key}": each[index][key] for index in each for key in each[index]}
    for total, (key, combine) in _TOTALS.items():
        if values := [reading[key] for reading in each.values() if key in reading]:
            metrics[f"gpu/{total}"] = combine(values)
    return metrics


class Card:
    def __init__(self, nvml: Any, handle: object) -> None:
        self._nvml = nvml
        self._handle = handle
        self._first_energy, self.uuid = 0, ""
        with suppress(nvml.NVMLError):
            self.uuid = self._get("UUID")
        with suppress(nvml.NVMLError):
            self._first_energy = self._get("TotalEnergyConsumption")

    def read(self) -> Reading:
        nvml, get = self._nvml, self._get
        corrected = nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED, nvml.NVML_VOLATILE_ECC
        uncorrected = nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC
        sensors: list[Callable[[], Reading]] = [
            self._utilization,
            self._memory,
            self._throttles,
            lambda: {"power": get("PowerUsage") / 1000},
            lambda: {"power_limit": get("PowerManagementLimit") / 1000},
            lambda: {"temp": get("Temperature", nvml.NVML_TEMPERATURE_GPU)},
            lambda: {"sm_clock": get("ClockInfo", nvml.NVML_CLOCK_SM)},
            lambda: {"memory_clock": get("ClockInfo", nvml.NVML_CLOCK_MEM)},
            lambda: {"fan_speed": get("FanSpeed")},
            lambda: {"performance_state": get("PerformanceState")},
            lambda: {"energy_consumed": (get("TotalEnergyConsumption") - self._first_energy) / 1e3},
            lambda: {"pcie_tx": get("PcieThroughput", nvml.NVML_PCIE_UTIL_TX_BYTES) / 1024},
            lambda: {"pcie_rx": get("PcieThroughput", nvml.NVML_PCIE_UTIL_RX_BYTES) / 1024},
            lambda: {"corrected_memory_errors": get("TotalEccErrors", *corrected)},
            lambda: {"uncorrected_memory_errors": get("TotalEccErrors", *uncorrected)},
        ]
        reading = readings.read_all(sensors)
        if "power" in reading and reading.get("power_limit"):
            reading["power_percent"] = 100 * reading["power"] / reading["power_limit"]
        return reading

    def _get(self, quantity: str, *arguments: int) -> Any:
        return getattr(self._nvml, f"nvmlDeviceGet{quantity}")(self._handle, *arguments)

    def _utilization(self) -> Reading:
        rates = self._get("UtilizationRates")
        return {"utilization": rates.gpu, "memory_utilization": rates.memory}

    def _memory(self) -> Reading:
        memory = self._get("MemoryInfo")
        sizes = {"allocated_memory": memory.used / GIB, "total_memory": memory.total / GIB}
        return {**sizes, "memory_usage": memory.used / memory.total} if memory.total else {}

    def _throttles(self) -> Reading:
        reasons = self._get("CurrentClocksThrottleReasons")
        return {f"throttle_{name}": int(bool(reasons & bits)) for name, bits in _THROTTLES.items()}
