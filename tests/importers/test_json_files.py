import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import stepwell
from stepwell import Project, UsageError, import_runs
from stepwell.cli.root import root
from tests import strategies
from tests.importers.stored import imported, names, rows, times


def test_json_lines_keep_steps_times_and_nested_values():
    lines = [
        {"_step": 5, "_timestamp": 1706875200.5, "step": "mine", "val": {"f1": math.nan}},
        {"_step": 7.0, "big": 2**70, "none": None},
    ]
    text = "\r\n\r\n".join(map(json.dumps, lines))
    Path("a.jsonl").write_text(f'\ufeff{text}\n{{"_step": 8, "cut', newline="")
    assert imported("a.jsonl").notes[0].endswith("no JSON object in a.jsonl, such as line 4.")
    expected = [{"step": "mine", "val": {"f1": math.nan}}, {"big": 2**70, "none": None}]
    assert strategies.same([row for _, row in rows("a")], expected)
    assert [step for step, _ in rows()] == [5, 7]
    assert times() == ["2024-02-02T12:00:00.500000+00:00"] * 2
    Path("a.jsonl").write_text(f'{text}\n{{"_step": 8, "cut": 1}}\n')
    assert +imported("a.jsonl").added == {"metrics": 1}


def test_json_lines_with_several_runs_and_no_steps():
    Path("a.ndjson").write_text('{"run":"x","a":1}\n{"run":"y","a":2}\n{"run":"x","a":3}\n')
    imported("a.ndjson")
    assert (rows("x"), rows("y")) == ([(0, {"a": 1}), (1, {"a": 3})], [(0, {"a": 2})])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", "[1]\n", "not JSON Lines"),
        ("a.jsonl", "[" * 100_000, "not JSON Lines"),
        ("a.jsonl", '{"step": 0.5, "a": 1}', "whole number"),
        ("trainer_state.json", '{"log_history": [{"step"', "not valid JSON"),
        ("trainer_state.json", '{"log_history": 3}', "no list 'log_history'"),
        ("a.json", '{"machine_info": {}, "benchmarks": [{}]}', "not as pytest-benchmark"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(UsageError, match=cause):
        import_runs(name, "p")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def test_the_guides_recipe_fails_only_a_build_that_got_slower(monkeypatch):
    guide = (Path(__file__).parents[2] / "docs/ci.md").read_text()
    recipe = guide.split("```")[1].removeprefix("text")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_benchmark.plugin")

    def build(seconds):
        Path("tests/test_speed.py").write_text(
            "import itertools, pytest\n"
            f"@pytest.mark.benchmark(timer=itertools.count(0, {seconds}).__next__)\n"
            "def test_parse(benchmark): benchmark.pedantic(int)\n"
        )
        git("add", "tests/test_speed.py")
        git("commit", "-qm", "Change the speed")
        if git("branch", "--show-current") == "main":
            git("update-ref", "refs/remotes/origin/main", "HEAD")
        return subprocess.run(["bash", "-ec", recipe], capture_output=True, text=True)

    git("init", "-qb", "main")
    Path("tests").mkdir()
    build(10.0)
    assert (done := build(11.0)).returncode == 0, done
    git("switch", "-qc", "slower")
    assert "15.0 against 11.0" in (done := build(15.0)).stdout
    assert done.returncode == 1


def test_benchmarks_become_a_run_for_each_commit_that_check_can_gate_on():
    def measure(seconds):
        Path("test_speed.py").write_text(
            "import time\ndef test_work(benchmark):\n"
            f"    benchmark.extra_info['asked'] = {seconds}\n"
            f"    benchmark.pedantic(time.sleep, [{seconds}])\n"
        )
        git("add", "test_speed.py")
        git("commit", "-qm", "Change the speed")
        plugin = ["-p", "pytest_benchmark.plugin", "--benchmark-json=out.json", "test_speed.py"]
        environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        subprocess.run([sys.executable, "-m", "pytest", *plugin], env=environment, check=True)
        imported("out.json")
        return git("rev-parse", "HEAD")

    def passes(key, *more):
        command = ["check", "-p", "p", "-m", f"test_speed.py::test_work/{key}", *more]
        return CliRunner().invoke(root, command, standalone_mode=False).return_value == 0

    git("init", "-qb", "main")
    first, second = measure(0.001), measure(0.02)
    assert [(run.id, run.group) for run in Project("p").runs()] == [
        (first, "main"),
        (second, "main"),
    ]
    report = json.loads(Path("out.json").read_text())
    median = Project("p").run(second[:7]).summary["test_speed.py::test_work/median"]
    assert median == report["benchmarks"][0]["stats"]["median"]
    assert (passes("median", "--min", "0.02"), passes("median", "--max", "0.01")) == (True, False)
    assert not passes("asked", "--baseline", first, "--goal", "min", "--tolerance", "10%")

    report["datetime"] = "2030-01-01T00:00:00"
    Path("again.json").write_text(json.dumps(report, sort_keys=True))
    assert +imported("again.json").added == {"metrics": 1}
    report["commit_info"]["dirty"] = True
    Path("dirty.json").write_text(json.dumps(report))
    imported("dirty.json")
    assert f"{second[:7]}-dirty" in names()
    assert len(stepwell.Project("p").runs()) == 3
