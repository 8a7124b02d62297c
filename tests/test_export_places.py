import pytest

import stepwell
from tests.programs import start

STALLED_EXPORT = """
    import time
    import stepwell

    def stall(*arguments):
        print("staged", flush=True)
        time.sleep(60)

    stepwell.ProjectSnapshot.rows = stall
    stepwell.Project("p").export("out", "jsonl")
"""


@pytest.fixture
def project():
    with stepwell.init("p", auto_log_cpu=False) as run:
        run.log({"loss": 1.0})
    return stepwell.Project("p")


def test_the_name_of_a_file_never_becomes_a_folder(project, tmp_path):
    for name in ("fig.pdf", "fig.SVG", "runs.tar.gz", "table.tex"):
        with pytest.raises(stepwell.UsageError, match="must be a folder"):
            project.export(name)
        assert not (tmp_path / name).exists()
    project.export("lr0.1")
    assert (tmp_path / "lr0.1" / "p.parquet").exists()


def test_the_next_export_clears_what_a_killed_one_left_but_spares_a_live_one(project, tmp_path):
    with start(STALLED_EXPORT) as process:
        try:
            assert process.stdout.readline() == "staged\n"
            project.export("out", "csv")
            assert list(tmp_path.glob("out/.*/files/*.jsonl"))
        finally:
            process.kill()
    project.export("out", "csv")
    assert list(tmp_path.glob("out/.*")) == []
