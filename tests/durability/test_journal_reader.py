import json
import shutil
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepwell
from stepwell.kernel.journal import format
from tests import strategies
from tests.programs import cli, python, stored_rows


@given(
    rows=st.lists(st.dictionaries(strategies.keys, st.text() | st.integers()), max_size=12),
    cut=st.floats(0, 1),
    garbling=st.lists(st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=40)), max_size=3),
    padding=st.sampled_from([0, 100]),
)
def test_only_and_all_untouched_records_are_read(tmp_path, rows, cut, garbling, padding):
    payloads = [json.dumps(row, ensure_ascii=False) for row in rows]
    lines = [format.encode_record(b"m", n, payload.encode()) for n, payload in enumerate(payloads)]
    data = bytearray(b"".join(lines))
    del data[round(cut * len(data)) :]
    for place, noise in garbling:
        start = int(place * len(data))
        data[start : start + len(noise)] = noise[: len(data) - start]
    (tmp_path / "segment").write_bytes(data + bytes(padding))

    intact, end = [], 0
    for number, line in enumerate(lines):
        start, end = end, end + len(line)
        if data[start:end] == line and (start == 0 or data[start - 1] == ord("\n")):
            intact.append(number)
    records = format.read_checked(tmp_path / "segment", format.Position(), True).lines
    assert list(zip(map(int, records.steps), records.payloads, strict=True)) == [
        (number, payloads[number]) for number in intact
    ]
    cautious = format.read_checked(tmp_path / "segment", format.Position(), False).lines
    assert list(map(int, cautious.steps)) == [n for place, n in enumerate(intact) if n == place]


def crashed_journal(folder):
    python("""
        import os, stepwell
        from stepwell.kernel.tracking import writer
        writer.COMMIT_INTERVAL = 99
        run = stepwell.init("p", "r", {"lr": 1})
        for word in ("one", "two", "three"):
            run.log({"word": word})
        os._exit(0)
    """)
    [segment] = folder.rglob("*.journal")
    return segment, segment.read_bytes()


def words(folder):
    stepwell.Project("p")
    return [row["word"] for _, row in stored_rows(folder / "p.db")]


def test_a_torn_last_record_is_skipped_silently(folder, capsys):
    segment, data = crashed_journal(folder)
    segment.write_bytes(data[: data.index(b"three")])
    assert words(folder) == ["one", "two"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("kind", "payload"), [(b"attempt", b'{"id":{}}'), (b"change", b"[]"), (b"alerts", b"{")]
)
def test_a_journal_of_nonsense_is_kept_and_holds_up_no_other_run(folder, capsys, kind, payload):
    segment, data = crashed_journal(folder)
    segment.write_bytes(data.rstrip(b"\0") + format.encode_record(kind, 0, payload))
    with stepwell.init("p") as run:
        run.log({"word": "next"})
        assert run.flush(10)
    assert (words(folder), segment.exists()) == (["next"], True)
    assert capsys.readouterr().err.count("Cannot store") == 1


@pytest.mark.parametrize("body", [b"m\t3\t{}\t", b"m\tthree\t%b\t{}\t", b"m\t3\tnow\t{}\t"])
def test_a_record_of_another_shape_is_garbled_whatever_its_checksum(folder, body):
    segment, data = crashed_journal(folder)
    body = body.replace(b"%b", b"2027-01-01T00:00:00.000000+00:00")
    last = format.encode_record(b"m", 4, b'{"word":"four"}')
    segment.write_bytes(b"%b%08x\t%b\n%b" % (data.rstrip(b"\0"), zlib.crc32(body), body, last))
    assert words(folder) == ["one", "two", "three", "four"]


def test_a_garbled_record_costs_only_itself_and_the_file_is_kept(folder, capsys):
    segment, data = crashed_journal(folder)
    segment.write_bytes(data.replace(b'"two"', b'"twa"').replace(b"writer_id", b"writer_it"))
    assert words(folder) == ["one", "three"]
    assert f"kept as {segment}.damaged" in capsys.readouterr().err
    assert ".damaged" in cli("doctor", status=1).stdout


def test_a_replay_cannot_double_rows_revert_a_config_or_restore_a_deleted_run(folder, tmp_path):
    crashed_journal(folder)
    shutil.copytree(folder / "journals", tmp_path / "copy")

    def replay_again():
        shutil.copytree(tmp_path / "copy", folder / "journals", dirs_exist_ok=True)
        return stepwell.Project("p")

    stepwell.init("p", "r", {"lr": 2}, resume="must").finish()
    [run] = replay_again().runs()
    assert (run.status, run.config) == ("finished", {"lr": 2})
    assert words(folder) == ["one", "two", "three"]
    stepwell.Project("p").delete_run("r")
    assert replay_again().runs() == []
    assert words(folder) == []


def test_a_journal_of_a_newer_format_is_left_alone(folder, capsys):
    python("""
        import os, stepwell
        from stepwell.kernel.journal import format
        format.JOURNAL_VERSION += 1
        stepwell.init("p").log({"x": 1})
        os._exit(0)
    """)
    before = {path: path.read_bytes() for path in (folder / "journals" / "p").iterdir()}
    stepwell.Project("p").runs()
    assert capsys.readouterr().err.count("Upgrade Stepwell") == 1
    assert {path: path.read_bytes() for path in (folder / "journals" / "p").iterdir()} == before
