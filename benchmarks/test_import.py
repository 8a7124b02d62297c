import sys

import pytest


@pytest.fixture
def call(workload, scratch):
    def in_new_process(name, *arguments, **options):
        with scratch() as environment:
            return workload(environment, name, *arguments, script="importing.py", **options)

    return in_new_process


def seconds(result, rows):
    assert result["rows"] == rows
    return result["seconds"]


def test_csv(compare, call, short, tmp_path):
    count, file = 20_000 if short else 500_000, tmp_path / "run.csv"
    call("write_csv", str(file), count)
    compare(
        f"Import CSV, {count:,} rows of 10 floats",
        lambda: seconds(call("import_with", "stepwell", str(file)), count),
        lambda: seconds(call("import_with", "trackio", str(file)), count),
        unit="s",
        must=5,
    )
    file.unlink()


def test_tensorboard(compare, call, short, tmp_path):
    count, folder = 20_000 if short else 500_000, str(tmp_path / "logs")
    here = {"python": sys.executable}
    call("write_events", folder, count, **here)
    compare(
        f"Import TensorBoard, {count:,} scalars, beside its own loader",
        lambda: seconds(call("import_with", "stepwell", folder, **here), count // 10),
        lambda: seconds(call("load_with_tensorboard", folder, **here), count // 10),
        unit="s",
        must=3,
    )


@pytest.mark.parametrize(("command", "must"), [("inspect --json", 2), ("summary", None)])
def test_wandb(compare, call, short, tmp_path, command, must):
    count, folder = 5_000 if short else 50_000, str(tmp_path / "wandb")
    here = {"python": sys.executable}
    call("write_wandb", str(tmp_path), count, **here)
    compare(
        f"Import W&B, {count:,} rows of 10 floats, beside wandb leet {command}",
        lambda: seconds(call("import_with", "stepwell", folder, **here), count),
        lambda: seconds(call("read_with_wandb", folder, command, **here), count),
        unit="s",
        must=must,
    )
