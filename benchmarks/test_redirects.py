"""An unedited W&B script, redirected, beside W&B offline."""

import pytest

from benchmarks.conftest import HERE
from stepwell_integrations.redirects import environment


@pytest.mark.parametrize("shape", ["10 floats", "1 key"])
def test_redirected_log(compare, workload, scratch, short, shape):
    if short:
        pytest.skip("not part of the short pass")
    where = {"python": HERE.parent / ".venv-trackers" / "bin" / "python", "script": "trackers.py"}

    def rate(variables):
        with scratch() as base:
            return workload(base | variables, "rows_per_second", "wandb", shape, 100_000, **where)

    compare(
        f"Redirected wandb.log of {shape}, beside W&B",
        lambda: rate(environment(["wandb"])),
        lambda: rate({}),
        unit="calls/s",
        rate=True,
        must=5,
    )
