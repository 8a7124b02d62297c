import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.image.metadata import create_summary_metadata
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto
from torch.utils.tensorboard import SummaryWriter

from stepwell import Project, import_runs
from stepwell_integrations.importers.tensorboard.events import read_events
from tests.importers.stored import imported, names, rows, times

NOON = 1_704_110_400
TAGS = st.text("a\x15*é", max_size=6)
# This image ends as a float would.
IMAGE = Summary.Image(encoded_image_string=b"\x15abcd")
VALUES = st.builds(Summary.Value, tag=TAGS, simple_value=st.floats(width=32)) | st.builds(
    Summary.Value, tag=TAGS, image=st.just(IMAGE)
)


def write(folder, steps, value=1.0, **options):
    with SummaryWriter(folder, **options) as writer:
        for step in steps:
            writer.add_scalar("loss", value, step, NOON + step)


def values(key):
    return Project("p").series(Project("p").runs()[0], key)["value"].to_pylist()


def test_both_scalar_encodings_give_what_tensorboard_reads():
    numbers = [0.1, 0.0, -3e38, math.inf, math.nan]
    with SummaryWriter("logs") as writer:
        for step, number in enumerate(numbers):
            writer.add_scalar("old", number, step * 10, NOON + step + 0.25)
            writer.add_scalar("new/single", number, step * 10, NOON + step + 0.25, new_style=True)
            writer.add_scalar(
                "é", number, step * 10, NOON + step + 0.25, True, double_precision=True
            )
    assert imported("logs").notes == []
    theirs = [event.value for event in EventAccumulator("logs").Reload().Scalars("old")]
    assert str(values("old")) == str(values("new/single")) == str(theirs)
    assert str(values("é")) == str(numbers)
    assert [step for step, _ in rows()] == [0, 10, 20, 30, 40]
    assert times()[1] == "2024-01-01T12:00:01.250000+00:00"


def test_rich_values_and_hyperparameters(folder):
    samples = np.array([-1.0, 0.5, 0.5, 7.0])
    with SummaryWriter("logs/a") as writer:
        writer.add_histogram("weights", samples, 1)
        writer.add_image("picture", np.zeros((3, 4, 5), np.uint8), 2)
        writer.add_text("notes", "# Good", 3)
        writer.add_audio("sound", np.zeros(10), 4)
        writer.add_pr_curve("pr", np.array([0, 1]), np.array([0.1, 0.9]), 5)
        settings = {"lr": 0.1, "layers": 3, "optimizer": "sgd"}
        writer.add_hparams(settings, {"acc": 0.5}, run_name=".", global_step=6)
    (note,) = imported("logs").notes
    assert note == "Skipped 1 pr_curves value(s) in logs, such as 'pr'."
    logged = {key: value for _, row in rows("a") for key, value in row.items()}
    bins, counts = logged["weights"]["bins"], logged["weights"]["values"]
    assert (bins[0], bins[-1]) == (-1, 7)
    assert np.histogram(samples, bins)[0].tolist() == counts
    assert (folder / "media" / logged["picture"]["file_path"]).read_bytes()[:4] == b"\x89PNG"
    assert (folder / "media" / logged["sound"]["file_path"]).read_bytes()[:4] == b"RIFF"
    assert logged["notes"] == {"_type": "trackio.markdown", "_value": "# Good"}
    assert repr(sorted(Project("p").run("a").config.items())) == repr(sorted(settings.items()))
    assert logged["acc"] == 0.5


@pytest.mark.parametrize(("trials", "config"), [(1, {"lr": 0}), (2, {})])
def test_hyperparameters_in_a_folder_of_their_own_reach_the_run(trials, config):
    with SummaryWriter("logs/a") as writer:
        writer.add_scalar("loss", 1.0, 0)
        for trial in range(trials):
            writer.add_hparams({"lr": trial}, {"loss": 0.5})
    assert len(imported("logs").runs) == 1 + trials
    assert (Project("p").run("a").config, rows("a")) == (config, [(0, {"loss": 1.0})])


@given(st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.lists(VALUES, max_size=2))))
def test_the_quick_way_reads_what_protobuf_does(logged):
    with open("events", "wb") as file:
        for step, found in logged * 2:
            event = Event(wall_time=NOON, step=step, summary=Summary(value=found))
            RecordWriter(file).write(event.SerializeToString())
    decoded = [(*each[:2], each[3]) for each in read_events(Path("events"), pytest.fail)]
    assert str(decoded) == str(
        [
            (step, float(NOON), {v.tag: v.simple_value for v in found if not v.HasField("image")})
            for step, found in logged * 2
        ]
    )


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_tensor_of_four_bytes_is_read_by_its_type(is_packed):
    arrays = {"single": np.float32(2.5), "whole": np.int32(-(2**20)), "pair": np.float16([1, 2])}
    with open("events.out.tfevents.1", "wb") as file:
        for step in range(3):
            for tag, array in arrays.items():
                summary, tensor = scalar_pb(tag, 0), make_tensor_proto(array)
                if is_packed:
                    tensor = type(tensor)(dtype=tensor.dtype, tensor_content=array.tobytes())
                summary.value[0].tensor.CopyFrom(tensor)
                event = Event(wall_time=NOON, step=step, summary=summary)
                RecordWriter(file).write(event.SerializeToString())
    assert "'pair'" in imported("events.out.tfevents.1").notes[0]
    assert rows() == [(step, {"single": 2.5, "whole": -(2**20)}) for step in range(3)]


def test_tensors_as_tensorflow_writes_them(folder):
    images = Summary()
    tensor, metadata = (
        make_tensor_proto([b"1", b"1", b"one", b"two"]),
        create_summary_metadata("", ""),
    )
    images.value.add(tag="images", tensor=tensor, metadata=metadata)
    unnamed = text_pb("text", "again")
    unnamed.value[0].ClearField("metadata")
    summaries = [scalar_pb("x", 2.5), histogram_pb("h", [0, 1, 4], 2), text_pb("text", "hi")]
    writer = EventFileWriter("logs")
    for step, summary in enumerate([*summaries, unnamed, images]):
        writer.add_event(Event(wall_time=NOON, step=step, summary=summary))
    writer.close()
    imported("logs")
    scalar, histogram, _, text, pictures = (row for _, row in rows())
    assert scalar == {"x": 2.5}
    assert (histogram["h"]["bins"], histogram["h"]["values"]) == ([0, 2, 4], [2, 1])
    assert text["text"]["_value"] == "again"
    files = [folder / "media" / image["file_path"] for image in pictures["images"]]
    assert [file.read_bytes() for file in files] == [b"one", b"two"]


def test_each_folder_is_a_run_and_a_later_file_replaces_what_it_purges():
    write("logs/x/train", range(5), 1.0)
    write("logs/y", range(2))
    imported("logs")
    (first,) = Path("logs/x/train").iterdir()
    write("later", [2], 2.0, purge_step=2)
    shutil.move(next(Path("later").iterdir()), f"{first}.resumed")
    assert +imported(shutil.move("logs", "moved")).added == {"metrics": 1}
    assert names() == ["x/train", "y"]
    assert Project("p").series("x/train", "loss")["value"].to_pylist() == [1, 1, 2]
    assert +imported(next(Path("moved").rglob("*.resumed"))).added == {}


def test_a_file_cut_off_anywhere_gives_its_whole_records_and_later_the_rest():
    with SummaryWriter("whole") as writer:
        for step in range(3):
            for key in "ab":
                writer.add_scalar(key, step, step, NOON)
    (whole,) = Path("whole").iterdir()
    Path("logs").mkdir()
    data, notes = whole.read_bytes(), []
    for size in [*range(0, len(data), 13), len(data)]:
        Path("logs", whole.name).write_bytes(data[:size])
        notes.append(" ".join(import_runs("logs", "p").notes))
    assert "Skipped 1 cut-off last record(s)" in notes[-2]
    assert notes[-1] == ""
    assert values("a") == values("b") == [0, 1, 2]


@pytest.mark.parametrize(("from_end", "kept"), [(45, [0, 2]), (72, [0])])
def test_damage_is_noticed(from_end, kept):
    write("logs", range(3))
    (file,) = Path("logs").iterdir()
    data = bytearray(file.read_bytes())
    data[-from_end - 4] ^= 1
    file.write_bytes(data)
    assert "damaged" in imported("logs").notes[0]
    assert [step for step, _ in rows()] == kept
