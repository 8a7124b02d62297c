import os
import signal

import hypothesis
import pytest

import stepwell

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# Idle threads of these libraries spin, on the cores that the other tests need.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

# A background job ignores Ctrl-C, and the tests' child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty data folder that this test and its child processes use by default."""
    for name in [name for name in os.environ if name.startswith(("STEPWELL_", "TRACKIO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STEPWELL_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user-config"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # children then start faster
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # it turns a child's benchmarks off
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "data"
    while stepwell.run:
        stepwell.finish()


@pytest.fixture(autouse=True)
def no_earlier_secrets(monkeypatch):
    """A process remembers its secret settings, and tests share a process."""
    monkeypatch.setattr("stepwell.kernel.records.secrets._settings", {})
    monkeypatch.setattr("stepwell.kernel.records.secrets._variables", ({}, {}))
