import json
import math

import pytest
from click.testing import CliRunner

import stepwell
from stepwell.cli.root import root


def _train(folder, name, config, losses, **options):
    run = stepwell.init("sweep", name, config, dir=folder, auto_log_cpu=False, **options)
    for loss in losses:
        run.log({"val": {"loss": loss, "acc": 1 - loss if math.isfinite(loss) else 0.99}})
    return run


@pytest.fixture(scope="session")
def sweep_folder(tmp_path_factory):
    """Two seeds of three rates. The highest rate leads until one of its seeds diverges."""
    folder = tmp_path_factory.mktemp("sweep")
    curves = {
        0.01: ([0.9, 0.7, 0.5], [0.9, 0.8, 0.7]),
        0.1: ([0.8, 0.1, 0.2], [0.8, 0.5, 0.4]),
        1.0: ([0.5, 0.01, math.nan], [0.5, 0.3, 0.15]),
    }
    for lr, seeds in curves.items():
        for seed, losses in enumerate(seeds):
            config = {"opt": {"lr": lr}, "seed": seed, "model": "mlp"}
            labels = {"group": f"lr{lr}", "tags": ["sweep", f"seed{seed}"]}
            run = _train(folder, f"lr{lr}-s{seed}", config, losses, **labels)
            run.finish()
    with pytest.raises(MemoryError), _train(folder, "oom", {"opt": {"lr": 5}}, [0.95]):
        raise MemoryError("out of memory")
    _train(folder, "empty", {"opt": {"lr": 6}}, []).finish()
    return folder


@pytest.fixture
def sweep(sweep_folder, monkeypatch):
    monkeypatch.setenv("STEPWELL_DIR", str(sweep_folder))
    return stepwell.Project("sweep")


@pytest.fixture
def command():
    """Runs a command line in this process, and gives its output, parsed if it is JSON."""

    def run(line, *more):
        result = CliRunner().invoke(
            root, [*line.split(), *more], standalone_mode=False, catch_exceptions=False
        )
        if "--json" in line:
            return json.loads(result.stdout, parse_constant=pytest.fail)
        return result.stdout

    return run
