import io
import json
import math
import os
import sys
import threading
import wave

import av
import matplotlib.figure
import numpy as np
import pandas as pd
import PIL.Image
import plotly.graph_objects
import polars as pl
import pyarrow as pa
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell import Audio, Histogram, Html, Image, Markdown, Table, Video
from tests.programs import cli, python, sql, stored_rows

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
TONE = np.sin(np.arange(8000) / 8) / 2


@pytest.fixture
def logged(folder):
    """Logs a value beside a number, and returns it as stored."""

    def log(value, step=None, name="r"):
        with stepwell.init("p", name, auto_log_cpu=False) as run:
            run.log({"key": value, "loss": 0.5}, step)
        row = stored_rows(folder / "p.db")[-1][1]
        assert row["loss"] == 0.5
        return row.get("key")

    return log


@pytest.fixture
def file_of(folder, logged):
    return lambda value: folder / "media" / logged(value)["file_path"]


def pixels(path):
    with PIL.Image.open(path) as picture:
        return np.asarray(picture)


def test_a_row_points_to_its_file_as_trackio_spells_it(logged):
    stored = logged(Image(RGB, caption="a cat"), step=7)
    assert list(stored) == ["_type", "file_path", "caption"]
    assert (stored["_type"], stored["caption"]) == ("trackio.image", "a cat")
    assert stored["file_path"].startswith("p/r/7/")


IMAGES = {
    "bytes": (RGB, RGB),
    "floats": (RGB / 255, RGB),
    "wide integers": (RGB.astype(int), RGB),
    "pillow": (PIL.Image.fromarray(RGB), RGB),
    "tensor": (torch.tensor(RGB / 255, requires_grad=True).permute(2, 0, 1), RGB),
    "one channel": (RGB[None, ..., 0], RGB[..., 0]),
    "see-through": (np.dstack([RGB, RGB[..., 0]]), np.dstack([RGB, RGB[..., 0]])),
    "grey and alpha": (PIL.Image.fromarray(RGB[..., :2]), RGB[..., :2]),
    "16 bits": (PIL.Image.fromarray(np.array([[1, 999]], np.uint16)), [[1, 999]]),
    "mask": (np.eye(2, dtype=bool), np.eye(2) * 255),
    "stretched": (np.array([[-1, math.nan], [1, math.inf]]), [[0, 0], [255, 255]]),
    "batch": (np.stack([RGB, RGB]), np.hstack([RGB, RGB])),
}


@pytest.mark.parametrize(("source", "expected"), IMAGES.values(), ids=IMAGES)
def test_an_image_keeps_its_pixels(file_of, source, expected):
    assert np.array_equal(pixels(file_of(Image(source))), expected)


def test_a_value_keeps_what_its_buffer_or_file_held_when_it_was_made(file_of, tmp_path):
    buffer = RGB.copy()
    PIL.Image.fromarray(RGB).save("scratch.PNG")
    images = [Image(buffer), Image("scratch.PNG")]
    buffer[:] = 0
    os.remove("scratch.PNG")
    for path in map(file_of, images):
        assert path.suffix == ".png"
        assert np.array_equal(pixels(path), RGB)


def test_audio_keeps_its_volume_and_channels(file_of):
    stereo = torch.tensor(np.stack([TONE, -TONE]))
    samples, rate = soundfile.read(file_of(Audio(stereo, sample_rate=8000)))
    assert rate == 8000
    assert np.allclose(samples, stereo.T, atol=1e-4)
    assert np.allclose(soundfile.read(file_of(Audio(TONE * 10, 8000)))[0], TONE * 2, atol=1e-4)
    exact = np.array([-32768, -1, 0, 32767], np.int16)
    with wave.open(str(file_of(Audio(exact, sample_rate=8000)))) as sound:
        assert sound.readframes(9) == exact.tobytes()


@pytest.mark.parametrize("format", ["flac", "mp3", "ogg"])
def test_compressed_audio_plays_back(file_of, format):
    path = file_of(Audio(TONE, sample_rate=16000, format=format))
    assert soundfile.info(path).format == format.upper()
    assert soundfile.read(path)[0].std() == pytest.approx(TONE.std(), rel=0.1)


@pytest.mark.parametrize(("format", "codec"), [(None, "h264"), ("webm", "vp9"), ("gif", "gif")])
def test_a_video_with_odd_sides_plays_back(file_of, format, codec):
    clip = np.zeros((5, 3, 33, 47), np.uint8)
    clip[:, 0] = np.arange(5)[:, None, None] * 50
    with av.open(file_of(Video(clip, fps=10, format=format))) as container:
        assert container.streams.video[0].codec_context.name == codec
        frames = list(container.decode(video=0))
    reds = [frame.to_ndarray(format="rgb24")[..., 0].mean() for frame in frames]
    assert reds == pytest.approx([0, 50, 100, 150, 200], abs=5)
    assert frames[-1].time == pytest.approx(0.4)


def test_html_comes_from_text_files_and_figures(file_of, tmp_path):
    (tmp_path / "page.html").write_text("<html>saved")
    figure = matplotlib.figure.Figure()
    axes = figure.subplots()
    chart = plotly.graph_objects.Figure(layout_title_text="My chart")
    assert file_of(Html("<b>é</b>")).read_text().endswith("</style><b>é</b>")
    assert file_of(Html(io.StringIO("<b>"), inject=False)).read_text() == "<b>"
    assert file_of(Html("page.html")).read_text() == "<html>saved"
    assert file_of(Html("page.html", False, data_is_not_path=True)).read_text() == "page.html"
    assert "<svg" in file_of(figure).read_text()
    assert "<svg" in file_of(axes).read_text()
    assert "My chart" in file_of(chart).read_text()
    assert pixels(file_of(Image(figure))).shape[:2] == (480, 640)


def test_a_histogram_counts_the_finite_numbers(logged):
    expected = {"_type": "trackio.histogram", "bins": [0, 1, 2], "values": [1, 2]}
    assert logged(Histogram([0, 1.5, 2, math.nan], num_bins=2)) == expected
    assert logged(Histogram(np_histogram=np.histogram([0, 1.5, 2], 2))) == expected
    assert len(logged(Histogram(torch.ones(9).bfloat16(), num_bins=999))["values"]) == 512
    on_edges = np.random.default_rng(0).integers(0, 641, 70_000).astype(np.float32) / 10
    assert (
        logged(Histogram(on_edges))["values"]
        == np.bincount(on_edges.clip(0, 63).astype(int)).tolist()
    )
    assert logged(Histogram([math.inf]))["values"] == []


COLUMNS = {"n": [1, 2], "word": ["a", None]}
ROWS = [{"n": 1, "word": "a"}, {"n": 2, "word": None}]
TABLES = {
    "lists": lambda: Table(["n", "word"], [[np.int64(1), "a"], [2]]),
    "dicts": lambda: Table(data=ROWS),
    "columns": lambda: Table(data=COLUMNS),
    "pandas": lambda: Table(dataframe=pd.DataFrame(COLUMNS, index=[9, 4])),
    "polars": lambda: Table(data=pl.DataFrame(COLUMNS)),
    "arrow": lambda: Table(pa.table(COLUMNS)),
    "bare pandas": lambda: pd.DataFrame(COLUMNS),
    "bare polars": lambda: pl.DataFrame(COLUMNS),
    "bare arrow": lambda: pa.table(COLUMNS),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_every_source_gives_the_same_table(logged, make):
    assert logged(make()) == {"_type": "trackio.table", "_value": ROWS}


def test_a_growing_table_stores_each_picture_once_and_its_gaps_raise_no_alert(folder):
    table = Table(["picture", "score"])
    with stepwell.init("p", "r") as run:
        for _ in range(3):
            table.add_data([Image(RGB)], math.nan)
            run.log({"table": table})
    rows = stored_rows(folder / "p.db")[-1][1]["table"]["_value"]
    paths = {folder / "media" / row["picture"][0]["file_path"] for row in rows}
    assert paths == set(folder.rglob("*.png"))
    assert [row["score"] for row in rows] == ["NaN"] * len(paths) == ["NaN"] * 3
    assert sql(folder / "p.db", "SELECT * FROM alerts") == []


def test_a_table_in_a_config_loses_its_credentials():
    with stepwell.init("p", config={"hosts": pd.DataFrame({"password": ["hunter2hunter2"]})}):
        pass
    assert "hunter2" not in str(stepwell.Project("p").runs()[0].config["hosts"]["_value"])


FAULTS = {
    "pip install pillow": lambda: Image(RGB),
    "pip install soundfile": lambda: Audio(TONE, sample_rate=8000, format="mp3"),
    "pip install av": lambda: Video(np.zeros((1, 3, 8, 8))),
    "there is no file": lambda: Image("absent.png"),
    "needs a sample_rate": lambda: Audio(TONE),
    "no axis of 1, 3 or 4 channels": lambda: Video(np.zeros((2, 7, 8, 9))),
    "must be one of": lambda: Video(np.zeros((1, 3, 8, 8)), format="avi"),
    "not markup": lambda: Html(7),
    "either a sequence": Histogram,
    "repeated names": lambda: Table(["a", "a"], [[1, 2]]),
    "cells": lambda: Table(data=np.broadcast_to(0, (10**9, 10))),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_costs_one_value_and_one_warning(folder, monkeypatch, capsys, words):
    for module in ("PIL.Image", "soundfile", "av"):
        monkeypatch.setitem(sys.modules, module, None)
    with stepwell.init("p") as run:
        for _ in range(2):
            run.log({"bad": FAULTS[words](), "loss": 1})
    assert stored_rows(folder / "p.db") == [(0, {"loss": 1}), (1, {"loss": 1})]
    [warning] = [line for line in capsys.readouterr().err.splitlines() if "'bad'" in line]
    assert words in warning


def test_a_codec_that_refuses_costs_one_value(logged):
    assert logged(Audio(TONE, sample_rate=12345, format="mp3")) is None


def test_a_file_that_cannot_be_written_whole_leaves_no_trace(folder):
    script = """
        import os, resource, stepwell
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
        with stepwell.init("p") as run:
            run.log({"page": stepwell.Html("x" * (3 << 20)), "loss": 1})
    """
    assert "File too large" in python(script).stderr
    assert stored_rows(folder / "p.db") == [(0, {"loss": 1})]
    assert not list(folder.rglob("*.html"))


def test_the_writer_syncs_a_file_and_its_folders_before_the_row(folder, monkeypatch):
    run, synced, real_fsync = stepwell.init("p", "r", auto_log_cpu=False), set(), os.fsync
    run.flush()

    def fsync(descriptor):
        in_time = not sql(folder / "p.db", "SELECT id FROM metrics")
        if in_time and threading.current_thread() is not threading.main_thread():
            synced.add(os.fstat(descriptor).st_ino)
        real_fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    run.log({"picture": Image(RGB)})
    run.flush()
    [file] = folder.rglob("*.png")
    assert {path.stat().st_ino for path in (file, *file.parents[:5])} <= synced


def test_options_that_only_wandb_has_cost_one_warning(file_of, capsys):
    for _ in range(2):
        assert pixels(file_of(Image(RGB, mode="RGB", boxes={"a": []}))).tolist() == RGB.tolist()
    assert capsys.readouterr().err.count("Ignoring Image(boxes=)") == 1
    assert file_of(Audio(data_or_path=TONE, sample_rate=8000)).suffix == ".wav"
    assert file_of(Video(data_or_path=RGB[None], format="gif")).suffix == ".gif"
    with pytest.raises(TypeError, match="captoin"):
        Image(RGB, captoin="x")


NAMES = st.sampled_from(["..", "../../x", "/tmp", "a\\b", "CON", "files", "é" * 300, "a."])


@settings(max_examples=25)
@given(name=NAMES | st.text(min_size=1).filter(str.isprintable).filter(str.strip), key=NAMES)
def test_no_run_name_or_key_leads_out_of_the_projects_folder(folder, name, key):
    with stepwell.init("p", name, auto_log_cpu=False) as run:
        run.log({key: Html("x")})
    path = stored_rows(folder / "p.db")[-1][1][key]["file_path"]
    project, run_folder, step, _ = path.split("/")
    assert (project, step) == ("p", "0")
    assert run_folder not in ("", ".", "..", "files", "CON")
    assert not set(run_folder) & set('\\:*?"<>|')
    assert (folder / "media" / path).is_file()


def test_save_copies_files_under_their_relative_names(folder, tmp_path, monkeypatch, capsys):
    for name in ("work/a[1].txt", "work/deep/b.txt", "other/x/c.txt", "other/y/c.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    monkeypatch.chdir(tmp_path / "work")
    stepwell.save("a[1].txt", project="p")
    with stepwell.init("p", id="r"):
        stepwell.save("deep")
        stepwell.save("../other/**/*.txt")
        (tmp_path / "work/deep/b.txt").write_text("newer")
        stepwell.save("deep/*.txt")
        assert stepwell.save("*.absent") == []
    files = folder / "media/p/files"
    assert {str(path.relative_to(files)): path.read_text() for path in files.rglob("*.txt")} == {
        "a[1].txt": "work/a[1].txt",
        "r/deep/b.txt": "newer",
        "r/x/c.txt": "other/x/c.txt",
        "r/y/c.txt": "other/y/c.txt",
    }
    assert "no file that matches '*.absent'" in capsys.readouterr().err


def test_reports_are_listed_and_printed():
    with stepwell.init("p", "r") as run:
        run.log({"notes": Markdown("# First"), "decoy": "trackio.markdown"})
        run.log({"eval": {"notes": Markdown("# Second\n\x1b[2J")}})
    listed = json.loads(cli("list", "reports", "-p", "p", "--json").stdout)["reports"]
    assert [(each["report"], each["step"]) for each in listed] == [("notes", 0), ("eval/notes", 1)]
    get = ("get", "report", "-p", "p", "-r", "r", "--report")
    assert cli(*get, "eval/notes").stdout == "# Second\n\\x1b[2J\n"
    assert json.loads(cli(*get, "notes", "--json").stdout)["values"] == listed[:1]
    assert "Did you mean 'notes'" in cli(*get, "note", status=1).stderr
