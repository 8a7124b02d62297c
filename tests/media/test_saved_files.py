from pathlib import Path

import stepwell
from tests.artifacts.files import read_tree
from tests.programs import cli
from tests.servers import serve


def test_two_runs_keep_a_file_of_one_name_apart_wherever_they_go(folder, tmp_path):
    with serve(tmp_path / "server") as server:
        for name in ("a", "b"):
            with stepwell.init("p", id=name, server_url=server.url) as run:
                Path("model.pt").write_text(name)
                run.log({"loss": 1})
                assert run.save("model.pt") == [str(Path(run.dir, "model.pt"))]
    cli("export", "-p", "p", "--format", "static", "--to", "site", "--include", "files")
    cli("import", "site", "-p", "exported")
    cli("import", str(folder / "p.db"), "-p", "merged")
    places = [folder / "media" / project for project in ("p", "exported", "merged")]
    for place in (*places, tmp_path / "server/media/p", Path("site/media")):
        assert read_tree(place / "files") == {"a/model.pt": b"a", "b/model.pt": b"b"}, place


def test_saving_another_runs_file_makes_a_copy():
    with stepwell.init("p") as first:
        Path(first.dir, "model.pt").write_text("first")
    with stepwell.init("p") as second:
        second.save(Path(first.dir, "model.pt"))
    assert read_tree(first.dir) == read_tree(second.dir) == {"model.pt": b"first"}
