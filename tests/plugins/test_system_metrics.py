import hashlib
import os
import sys
import time
from types import SimpleNamespace

import psutil
import pynvml
import pytest

import stepwell
from stepwell.testing import RecordingPlugin, plugin_run
from stepwell_integrations.collectors import cgroups, machine
from tests import programs

GIB = 1 << 30


@pytest.fixture(autouse=True)
def no_earlier_sample(monkeypatch):
    monkeypatch.setattr(machine, "_latest", None)


def one_sample(**options):
    """The system metrics of a run that ends at once."""
    seen = RecordingPlugin()
    with plugin_run(seen, **options):
        pass
    return {key: value for row in seen.system_rows for key, value in row.metrics.items()}


def test_a_short_run_gets_a_sample():
    stepwell.init("p").finish()
    [sample] = stepwell.Project("p").history(system=True, keys=["memory/total"]).to_pylist()
    assert 0 < sample["memory/total"] <= psutil.virtual_memory().total / GIB
    assert set(one_sample()) >= {
        *("cpu/utilization", "cpu/count_logical", "memory/used", "memory/percent", "swap/used"),
        *("network/sent_mb_per_sec", "process/cpu_percent", "process/memory", "process/threads"),
    }


def test_very_short_runs_share_a_sample_for_a_second_and_longer_ones_have_their_own(monkeypatch):
    clock = SimpleNamespace(perf_counter=lambda: now, process_time=time.process_time)
    monkeypatch.setattr(machine, "time", clock)
    monkeypatch.setattr(psutil, "cpu_freq", lambda: SimpleNamespace(current=now, max=0))
    taken = []
    for start, end in [(1, 1.01), (1.5, 1.51), (1.6, 1.9), (3, 3.01)]:
        now = start
        sensors = machine.Machine()
        now = end
        taken.append(sensors.sample()["cpu/frequency"])
    assert taken == [1.01, 1.01, 1.9, 3.01]


def test_samples_follow_the_interval_and_see_the_load():
    seen = RecordingPlugin()
    with plugin_run(seen, cpu_log_interval=0.1, auto_log_gpu=False):
        start, load = time.monotonic(), bytes(1 << 20)
        while len(seen.system_rows) < 4:
            hashlib.sha256(load)  # which leaves the GIL to the sampler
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
        "HandleByUUID": {"MIG-cc44": 2, "GPU-bb33": 2}.get,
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


def test_cards_are_numbered_as_cuda_has_them_once_it_has_started(cards, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    fastest_first = [SimpleNamespace(uuid=uuid) for uuid in ("bb33", "aa11")]
    cuda = SimpleNamespace(device_count=lambda: 2, get_device_properties=fastest_first.__getitem__)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    for cuda.is_initialized, memory in [(lambda: False, [1, 2]), (lambda: True, [3, 1])]:
        sample = one_sample()
        assert [sample[f"gpu/{index}/allocated_memory"] for index in (0, 1)] == memory


def test_collectors_can_be_turned_off(cards):
    assert one_sample(auto_log_cpu=False, auto_log_gpu=False) == {}


def test_asking_for_a_gpu_that_is_not_there_warns(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert one_sample(auto_log_cpu=False, auto_log_gpu=True) == {}
    assert "no NVIDIA GPU is visible" in capsys.readouterr().err


@pytest.mark.parametrize("error", [RuntimeError, SystemError])
def test_a_sensor_that_fails_in_any_way_costs_only_itself(monkeypatch, error):
    def frequency():
        raise error  # as on recent Apple chips

    monkeypatch.setattr(psutil, "cpu_freq", frequency)
    sample = one_sample()
    assert {"cpu/utilization", "memory/used"} <= sample.keys()
    assert "cpu/frequency" not in sample


CGROUPS = {
    "a SLURM job on version 2": {
        "cgroup": "0::/slurm/job_7/step_0\n",
        "mountinfo": "1 0 0:1 / HERE rw shared:4 - cgroup2 cgroup2 rw\n",
        "slurm/job_7/step_0/memory.max": "max\n",
        "slurm/job_7/step_0/cpu.max": "max 100000\n",
        "slurm/job_7/memory.max": f"{GIB}\n",
        "slurm/job_7/memory.current": f"{GIB // 2}\n",
        "slurm/job_7/memory.stat": f"anon 1\ninactive_file {GIB // 4}\n",
        "slurm/job_7/cpu.max": "50000 100000\n",
        "slurm/job_7/cpu.stat": "usage_usec 5\n",
    },
    "a container on version 1": {
        "cgroup": "4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab\n",
        "mountinfo": "1 0 0:1 /docker/ab HERE/m rw - cgroup cgroup rw,memory\n"
        "2 0 0:2 /docker/ab HERE/c rw - cgroup cgroup rw,cpu,cpuacct\n",
        "m/memory.limit_in_bytes": f"{GIB}\n",
        "m/memory.usage_in_bytes": f"{GIB // 2}\n",
        "m/memory.stat": f"inactive_file 1\ntotal_inactive_file {GIB // 4}\n",
        "c/cpu.cfs_quota_us": "50000\n",
        "c/cpu.cfs_period_us": "100000\n",
        "c/cpuacct.usage": "5\n",
    },
}


@pytest.mark.parametrize("kind", CGROUPS)
def test_a_job_reports_its_own_limits(monkeypatch, tmp_path, kind):
    for name, text in CGROUPS[kind].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("HERE", str(tmp_path)))
    monkeypatch.setattr(cgroups, "OWN_PROCESS", tmp_path)
    clock = SimpleNamespace(perf_counter=lambda: 0, process_time=time.process_time)
    monkeypatch.setattr(machine, "time", clock)
    collector = machine.Machine()
    clock.perf_counter = lambda: 10  # in which the job has used two seconds of its five
    for name, text in [("cpu.stat", "usage_usec 2000005"), ("cpuacct.usage", "2000000005")]:
        for file in tmp_path.rglob(name):
            file.write_text(text)
    sample = collector.sample()
    expected = {"memory/total": 1, "memory/used": 0.25, "memory/percent": 25}
    expected |= {"cpu/limit": 0.5, "cpu/utilization": 40}
    assert {key: sample[key] for key in expected} == pytest.approx(expected)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux only")
def test_a_job_on_one_core_reports_that_core_and_counts_its_workers():
    programs.python("""
        import os, time
        from stepwell_integrations.collectors.machine import Machine
        os.sched_setaffinity(0, [core := max(os.sched_getaffinity(0))])
        shared = b"x" * (200 << 20)
        machine, (ready, signal) = Machine(), os.pipe()
        alone, start = machine.sample(), time.perf_counter()
        if not (worker := os.fork()):
            own = b"y" * (100 << 20)
            while time.process_time() < 0.5:
                pass
            os.write(signal, b".")
            time.sleep(60)
        os.read(ready, 1)
        seconds, sample = time.perf_counter() - start, machine.sample()
        os.kill(worker, 9)
        assert 90 < (sample["process/memory"] - alone["process/memory"]) * 1024 < 130
        assert sample["process/cpu_percent"] / 100 * seconds > 0.35
        assert (sample["cpu/count_logical"], sample["process/threads"]) == (1, 2)
        assert [key for key in sample if key[4].isdigit()] == [f"cpu/{core}/utilization"]
    """)
