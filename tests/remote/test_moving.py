"""What a job needs of a server when its machine goes away."""

from pathlib import Path

import stepwell


def test_files_written_into_the_runs_folder_are_sent_once(url, proxy, served):
    with stepwell.init("p", save_code=False) as run:
        Path(run.dir, "weights").mkdir()
        Path(run.dir, "weights/last.pt").write_text("trained")
        Path("notes.txt").write_text("saved by name")
        run.save("notes.txt")
    there = served / "media/p/files" / run.id
    assert (there / "weights/last.pt").read_text() == "trained"
    assert sum(call.body.count(b"saved by name") for call in proxy.calls("upload")) == 1


def test_the_summary_follows_a_run_between_machines(url):
    def attempt(machine, row):
        with stepwell.init("p", id="job", resume="allow", dir=machine) as run:
            before = dict(run.summary)
            run.log(row)
        return before

    attempt("a", {"best": 1, "first": float("inf")})
    assert attempt("b", {"best": 2}) == {"best": 1, "first": float("inf")}
    assert attempt("b", {"best": 3}) == {"best": 2, "first": float("inf")}
    assert attempt("a", {"best": 4}) == {"best": 3, "first": float("inf")}


def test_a_qualified_name_means_the_same_version_on_any_machine(url):
    names = {}
    for machine in "ab":
        with stepwell.init("p", dir=machine) as run:
            Path("model.bin").write_text(machine)
            names[machine] = run.log_artifact("model.bin", "model").qualified_name
    with stepwell.init("p") as run:
        for machine, name in names.items():
            assert Path(run.use_artifact(name).download(), "model.bin").read_text() == machine
