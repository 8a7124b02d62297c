import os
import time
from types import SimpleNamespace

import psutil
import pynvml
import pytest

import stepwell
from stepwell.testing import RecordingPlugin, plugin_run
from tests import programs

GIB = 1 << 30


def one_sample(**options):
    """The system metrics of a run that ends at once."""
    seen = RecordingPlugin()
    with plugin_run(seen, **options):
        pass
    return {key: value for row in seen.system_rows for key, value in row.metrics.items()}


def test_a_short_run_gets_a_sample():
    stepwell.init("p").finish()
    [sample] = stepwell.Project("p").history(system=True, keys=["memory/total"]).to_pylist()
    assert sample["memory/total"] == psutil.virtual_memory().total / GIB
    assert set(one_sample()) >= {
        *("cpu/utilization", "cpu/count_logical", "memory/used", "memory/percent", "swap/used"),
        *("network/sent_mb_per_sec", "process/cpu_percent", "process/memory", "process/threads"),
    }


def test_samples_follow_the_interval_and_see_the_load():
    seen = RecordingPlugin()
    with plugin_run(seen, cpu_log_interval=0.1, auto_log_gpu=False):
        start = time.monotonic()
        while len(seen.system_rows) < 4:
            assert time.monotonic() < start + 9
    assert len(seen.system_rows) <= (time.monotonic() - start) / 0.1 + 1
    for key in ("cpu/utilization", "process/cpu_percent"):
        assert 1 < max(row.metrics[key] for row in seen.system_rows) <= 100 * os.cpu_count()
    assert "cpu/0/utilization" in seen.system_rows[1].metrics


def test_disk_rates_are_per_second(monkeypatch):
    def counters():
        now = time.perf_counter()
        return SimpleNamespace(read_bytes=now * 2**20, write_bytes=0, read_count=now, write_count=0)

    monkeypatch.setattr(psutil, "disk_io_counters", counters)
    seen = RecordingPlugin()
    with plugin_run(seen, cpu_log_interval=0.3, auto_log_gpu=False):
        programs.eventually(lambda: seen.system_rows)
    assert seen.system_rows[0].metrics["disk/read_mb_per_sec"] == pytest.approx(1, rel=0.3)


def test_a_missing_source_costs_only_its_own_keys(monkeypatch):
    monkeypatch.setattr(psutil, "disk_io_counters", lambda: None)  # as on a diskless machine
    sample = one_sample()
    assert ("memory/used" in sample, "disk/read_iops" in sample) == (True, False)


@pytest.fixture
def cards(monkeypatch):
    """Three fake cards behind the real module's names. The third has few sensors."""
    uuids = ["GPU-aa11", "GPU-aa22", "GPU-bb33"]
    energy = iter(range(5000, 10**9, 2000))
    every_card = {
        "HandleByIndex": lambda index: index,
        "HandleByUUID": {"MIG-cc44": 2}.get,
        "Count": lambda: len(uuids),
        "UUID": uuids.__getitem__,
        "MemoryInfo": lambda card: SimpleNamespace(used=(card + 1) * GIB, total=8 * GIB),
    }
    two_cards = {
        "UtilizationRates": lambda card: SimpleNamespace(gpu=10 + 20 * card, memory=5),
        "PowerUsage": lambda card: 100_000,
        "PowerManagementLimit": lambda card: 400_000,
        "Temperature": lambda card, sensor: 60 + card,
        "TotalEnergyConsumption": lambda card: next(energy),
        "CurrentClocksThrottleReasons": lambda card: pynvml.nvmlClocksThrottleReasonSwPowerCap,
    }

    def function(name):
        def call(*arguments):
            if name in every_card or (name in two_cards and arguments[0] < 2):
                return (every_card | two_cards)[name](*arguments)
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

        return call

    for name in [name for name in vars(pynvml) if name.startswith("nvmlDeviceGet")]:
        monkeypatch.setattr(pynvml, name, function(name.removeprefix("nvmlDeviceGet")))
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_each_gpu_reports_the_sensors_that_it_has(cards):
    sample = one_sample(auto_log_cpu=False)
    expected = {
        "gpu/0/utilization": 10,
        "gpu/1/allocated_memory": 2,
        "gpu/0/power": 100,
        "gpu/0/power_percent": 25,
        "gpu/0/energy_consumed": 4,
        "gpu/0/throttle_power": 1,
        "gpu/0/throttle_thermal": 0,
        "gpu/mean_utilization": 20,
        "gpu/total_allocated_memory": 6,
        "gpu/total_power": 200,
        "gpu/max_temp": 61,
    }
    assert {key: sample[key] for key in expected} == expected
    sparse = {key.removeprefix("gpu/2/") for key in sample if key.startswith("gpu/2/")}
    assert sparse == {"allocated_memory", "total_memory", "memory_usage"}


@pytest.mark.parametrize(
    ("visible", "physical"),
    [
        ("2, 0", [2, 0]),
        ("", []),
        ("-1", []),
        ("1,7,0", [1]),
        ("GPU-bb,GPU-aa22", [2, 1]),
        ("GPU-aa", []),
        ("MIG-cc44", [2]),
    ],
)
def test_gpus_are_numbered_as_cuda_numbers_them(cards, monkeypatch, visible, physical):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    sample = one_sample()
    memory = {key: value for key, value in sample.items() if key.endswith("/allocated_memory")}
    assert memory == {f"gpu/{i}/allocated_memory": card + 1 for i, card in enumerate(physical)}


def test_collectors_can_be_turned_off(cards):
    assert one_sample(auto_log_cpu=False, auto_log_gpu=False) == {}


def test_asking_for_a_gpu_that_is_not_there_warns(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert one_sample(auto_log_cpu=False, auto_log_gpu=True) == {}
    assert "no NVIDIA GPU is visible" in capsys.readouterr().err
