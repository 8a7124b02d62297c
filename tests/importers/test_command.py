import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import stepwell
from stepwell.api import importing
from stepwell.cli.root import root
from stepwell.kernel.hooks.host import plugins_for_run
from tests.importers.stored import names
from tests.programs import cli


def run(*arguments):
    return CliRunner().invoke(root, ["import", *arguments, "-p", "p"], catch_exceptions=False)


def test_it_says_what_it_added_and_what_it_skipped():
    Path("a.txt").write_text("n;loss\n1;0,5\n2;0,25\nTotal;0,75\n")
    options = ["a.txt", "--format", "csv", "--step-column", "n", "--name", "mine"]
    done = cli("import", *options, "--project", "p")
    assert done.stdout == "Added 1 run, 2 rows to p.\n"
    assert "Skipped 1 row(s) whose step is not a number in a.txt, such as 'Total'." in done.stderr
    assert run(*options).stdout == "Added nothing new to p.\n"
    answer = json.loads(run(*options, "--json").stdout)
    assert (answer["runs"], answer["added"]["metrics"]) == (
        [stepwell.Project("p").run("mine").id],
        0,
    )


def test_a_file_of_no_known_kind_gets_the_list_of_kinds(folder):
    Path("model.bin").write_bytes(b"\x80\x02")
    (line,) = cli("import", "model.bin", "-p", "p", status=1).stderr.splitlines()
    for kind in (
        "Trackio",
        "Parquet",
        "TensorBoard",
        "CSV",
        "JSON Lines",
        "trainer_state",
        "MLflow",
    ):
        assert kind in line
    assert stepwell.project_names(folder) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "no file or folder"),
        (["a.csv", "--format", "cvs"], "Did you mean 'csv'"),
        (["a.csv", "--experiment", "x"], "does not apply"),
        (["a.csv", "--encoding", "rot13"], "no text encoding"),
        (["a.csv", "--step-column", "n"], "It has: step, x"),
        ([".", "--format", "tensorboard"], "holds no file"),
        (["a.csv", "--format", "mlflow"], "as an MLflow store"),
    ],
)
def test_mistakes_are_named(arguments, message):
    Path("a.csv").write_text("step,x\n0,1\n")
    with pytest.raises(stepwell.StepwellError, match=message):
        run(*arguments)


def test_a_plugins_importer_comes_first_and_an_interruption_leaves_no_half_run(monkeypatch):
    def read(source, intake, stop=None):
        for name in "ab":
            with intake.run(name, name) as run:
                run.add_rows([0], [0.0], [{"x": 1}])
                if name == stop:
                    raise KeyboardInterrupt
            intake.flush()

    class Plugin:
        @stepwell.hookimpl
        def stepwell_importers(self):
            return {"mine": stepwell.Importer("mine", lambda s: True, read, {"stop": "Where."})}

    monkeypatch.setattr(importing, "installed_plugins", lambda: plugins_for_run([Plugin()]))
    Path("a.csv").write_text("step,x\n0,1\n")
    assert run("a.csv", "--stop", "b").exit_code == 1
    assert names() == ["a"]
    run("a.csv")
    assert names() == ["a", "b"]
