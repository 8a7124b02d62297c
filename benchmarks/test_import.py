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


@pytest.mark.parametrize(
    ("shape", "count", "must"),
    [("10 floats", 500_000, 5), ("untidy", 500_000, 2), ("wide", 2500, 2)],
)
def test_csv(compare, call, short, tmp_path, shape, count, must):
    count, file = count // (50 if short else 1), tmp_path / "run.csv"
    call("write_csv", str(file), shape, count)
    compare(
        f"Import CSV, {count:,} rows, {shape}",
        lambda: seconds(call("import_with", "stepwell", str(file)), count),
        lambda: seconds(call("import_with", "trackio", str(file)), count),
        unit="s",
        must=must,
    )
    file.unlink()


@pytest.mark.parametrize(
    ("shape", "count", "runs", "must"),
    [
        ("10 floats", 50_000, 1, 3),
        ("10 floats", 50_000, 1000, 2),
        ("untidy", 50_000, 1, 2),
        ("wide", 250, 1, 2),
    ],
)
def test_tensorboard(compare, call, short, tmp_path, shape, count, runs, must):
    if short and shape != "untidy":
        pytest.skip("only in the full benchmark")
    count, folder = count // (50 if short else 1), str(tmp_path / "logs")
    here = {"python": sys.executable}
    call("write_events", folder, shape, count, runs, **here)
    compare(
        f"Import TensorBoard, {count:,} steps in {runs:,} run(s), {shape}, beside its own loader",
        lambda: seconds(call("import_with", "stepwell", folder, **here), count),
        lambda: seconds(call("load_with_tensorboard", folder, **here), count),
        unit="s",
        must=must,
    )


@pytest.mark.parametrize(
    ("shape", "count"), [("10 floats", 50_000), ("untidy", 50_000), ("wide", 250)]
)
@pytest.mark.parametrize(("command", "must"), [("inspect --json", 2), ("summary", None)])
def test_wandb(compare, call, short, tmp_path, shape, count, command, must):
    if short and not (shape == "untidy" and must):
        pytest.skip("only in the full benchmark")
    count, folder = count // (50 if short else 1), str(tmp_path / "wandb")
    here = {"python": sys.executable}
    call("write_wandb", str(tmp_path), shape, count, **here)
    compare(
        f"Import W&B, {count:,} rows, {shape}, beside wandb leet {command}",
        lambda: seconds(call("import_with", "stepwell", folder, **here), count),
        lambda: seconds(call("read_with_wandb", folder, command, **here), count),
        unit="s",
        must=must,
    )
