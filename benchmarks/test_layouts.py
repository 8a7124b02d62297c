from functools import partial

import pytest

SCRIPT = "layout_workloads.py"
RICH_VALUES = {
    "image": "Image, 256 x 256",
    "thumbnail": "Image, 32 x 32",
    "audio": "Audio, 5 s",
    "histogram": "Histogram of 100,000",
    "table": "Table, 1,000 x 10",
    "html": "Html, 3 kB",
}


@pytest.mark.parametrize("kind", RICH_VALUES)
def test_rich_values(compare, workload, scratch, short, kind):
    if short and kind not in ("image", "table"):
        pytest.skip("only in the full benchmark")

    def cost(tracker):
        with scratch() as environment:
            arguments = ("log_rich_values", tracker, 5 if short else 200, kind)
            return workload(environment, *arguments, script=SCRIPT)

    label = f"Make and log: {RICH_VALUES[kind]}"
    compare(label, partial(cost, "stepwell"), partial(cost, "trackio"), unit="ms", must=1)


@pytest.mark.parametrize(
    ("format", "must"), [("static", 6), ("csv", 3), ("jsonl", 3), ("partitioned", 3)]
)
def test_export_formats(compare, workload, scratch, short, format, must):
    count = 10_000 if short else 300_000
    with scratch() as environment:
        workload(environment, "write", "stepwell", count, 10, True)

        def seconds(tracker):
            return workload(environment, "export", tracker, format, script=SCRIPT)["seconds"]

        compare(
            f"First {format} export, {count:,} rows, beside a static one",
            partial(seconds, "stepwell"),
            partial(seconds, "trackio"),
            unit="s",
            must=must,
        )
