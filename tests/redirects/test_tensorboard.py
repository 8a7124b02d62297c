"""What PyTorch's `SummaryWriter` writes, stored as it is written."""

import numpy as np
import PIL.Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

import stepwell
from tests.frameworks.stored import only_run, points, runs
from tests.redirects.redirected import redirected


def test_a_synced_run_has_each_kind_of_value_at_its_step_while_it_goes_on(folder):
    writer = SummaryWriter("board/train")
    writer.add_scalar("before", 1, 0)
    with stepwell.init("p", sync_tensorboard=True) as run, SummaryWriter("board/val") as other:
        for step in (2048, 4096):
            writer.add_scalar("loss", 0.12, step)
            other.add_scalar("loss", step, step)
        run.log({"beside": 1})
        writer.add_scalar("late", float("inf"), 7, new_style=True)
        writer.add_scalars("pair", {"a": 1, "b": 2}, 8)
        writer.add_text("note", "*hello*", 9)
        writer.add_histogram("weights", np.array([1.0, 1.0, 5.0]), 10)
        writer.add_image("picture", np.full((3, 2, 2), 51, "uint8"), 11)
        writer.add_hparams({"lr": 0.5, "layers": 3}, {"score": 0.25})
        run.flush()
        stored = only_run()
        assert stored.status == "running"
        assert points(stored, "loss") == [(2048, 0.12), (4096, 0.12)]
    writer.add_scalar("after", 1, 0)
    writer.close()
    expected = {
        "val/loss": [(2048, 2048), (4096, 4096)],
        "beside": [(4096, 1)],
        "late": [(7, float("inf"))],
        "pair/a": [(8, 1)],
        "pair/b": [(8, 2)],
        "note/_value": [(9, "*hello*")],
        "score": [(0, 0.25)],
    }
    assert {key: points(stored, key) for key in expected} == expected
    summary = only_run().summary
    assert (sum(summary["weights/values"]), summary.keys() & {"before", "after"}) == (3, set())
    assert PIL.Image.open(folder / "media" / summary["picture/file_path"]).getpixel((0, 0))[0] == 51
    assert only_run().config == {"lr": 0.5, "layers": 3}
    assert len(EventAccumulator("board/train").Reload().Scalars("loss")) == 2


def test_wandbs_patch_syncs_the_next_run():
    redirected("""
        import wandb
        from tensorboard.summary import Writer

        wandb.tensorboard.patch(root_logdir="board")
        wandb.init(project="p")
        Writer("board").add_scalar("x", 0.5, 9)
    """)
    assert points(only_run(), "x") == [(9, 0.5)]


def test_each_folder_of_a_redirected_program_is_a_run():
    script = """
        import os, sys
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        def write(folder, step):
            writer, event = EventFileWriter(folder), Event(step=step)
            event.summary.value.add(tag="x", simple_value=step)
            writer.add_event(event)
            return writer

        write("runs/a", 1).close()
        write("runs/a", 2).close()
        write("runs/b", 3)
        os.kill(os.getpid(), 9)
    """
    redirected(script, "tensorboard", status=-9, STEPWELL_PROJECT="p")
    assert [(run.name, run.status, points(run, "x")) for run in runs()] == [
        ("runs/a", "finished", [(1, 1), (2, 2)]),
        ("runs/b", "crashed", [(3, 3)]),
    ]
