"""Plugins that arrive through entry points."""

import json
import re
import subprocess
import sys
from pathlib import Path

import stepwell
from stepwell.kernel.hooks import hookspecs
from tests import programs

ROOT = Path(__file__).parents[2]
SCRIPT = """
    import stepwell
    for id in "ab":
        with stepwell.init("p", id=id):
            stepwell.log({"loss": 0.5})
"""


def listed_plugins():
    listing = json.loads(programs.cli("list", "plugins", "--json").stdout)
    return {plugin["name"]: plugin for plugin in listing["plugins"]}


def test_the_example_package_installs_and_runs(tmp_path, folder, monkeypatch):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    package = ROOT / "examples" / "stepwell-textlog"
    install = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", "site", package]
    subprocess.run(install, check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    programs.python(SCRIPT)
    assert (folder / "textlog" / "a.log").read_text() == "step 0: {'loss': 0.5}\nfinished\n"
    assert stepwell.Project("p").series("a", "disk/free", system=True)["value"][0].as_py() > 0
    assert listed_plugins()["textlog"]["error"] is None


def install(site, **sources):
    (site / "bad-1.dist-info").mkdir(parents=True)
    (site / "bad-1.dist-info" / "METADATA").write_text("Name: bad\nVersion: 1\n")
    entries = "".join(f"{name} = {name}\n" for name in sources)
    (site / "bad-1.dist-info" / "entry_points.txt").write_text(f"[stepwell]\n{entries}")
    for name, source in sources.items():
        (site / f"{name}.py").write_text(source)


def test_plugins_that_cannot_load_are_named_once_and_listed(tmp_path, monkeypatch):
    hook = "import stepwell\n@stepwell.hookimpl\ndef stepwell_{}: pass"
    sources = {
        "a_missing": "import no_such_module",
        "a_quitter": "raise SystemExit(3)",
        "a_misspelt": hook.format("run_ended()"),
        "a_mistaken": hook.format("run_started(trainer)"),
        "a_sleeper": "import time; time.sleep(600)",
    }
    install(tmp_path / "site", **sources)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    impatient = "\n    import stepwell.kernel.hooks.host; stepwell.kernel.hooks.host.PATIENCE = 1.5"
    errors = programs.python(impatient + SCRIPT).stderr
    assert sorted(re.findall(r"The plugin '(\w+)'", errors)) == sorted(sources)
    assert [(run.row_count, bool(run.provenance)) for run in stepwell.Project("p").runs()] == [
        (1, True)
    ] * 2

    monkeypatch.setenv("STEPWELL_DISABLE_PLUGINS", "a_sleeper, a_quitter")
    failed = {name: each["error"] for name, each in listed_plugins().items() if each["error"]}
    assert failed.keys() == {"a_missing", "a_misspelt", "a_mistaken"}
    assert "no_such_module" in failed["a_missing"]


def test_a_plugin_adds_a_command_and_an_export_format(tmp_path, monkeypatch):
    source = """
import click, pathlib, stepwell

@stepwell.hookimpl
def stepwell_commands():
    return [click.Command("greet", callback=lambda: print("hello"))]

@stepwell.hookimpl
def stepwell_exporters():
    def export(snapshot, to):
        pathlib.Path(to).write_text("exported")
        return [to]

    return {"note": export}
"""
    install(tmp_path / "site", extras=source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    stepwell.init("p").finish()
    assert programs.cli("greet").stdout == "hello\n"
    programs.cli("export", "--project", "p", "--to", "note.txt", "--format", "note")
    assert Path("note.txt").read_text() == "exported"


def test_the_built_in_plugins_load_and_import_nothing_heavy():
    heavy = "accelerate lightning numpy pandas pyarrow pytorch_lightning torch transformers"
    check = f"    import sys; print(*set({heavy.split()}) & set(sys.modules))"
    result = programs.python(SCRIPT + check)
    assert (result.stdout.strip(), "The plugin" in result.stderr) == ("", False)


def test_every_hook_has_an_entry_in_the_docs():
    hooks = {name for name in vars(hookspecs) if name.startswith("stepwell_")}
    page = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(stepwell_\w+)\(", page, re.MULTILINE)) == hooks
