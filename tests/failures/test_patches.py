"""A patch turns the one file into the other, and is short, however long they are."""

import random
import re
import subprocess
import sys
from pathlib import Path

import stepwell


def applied(lines, patch):
    result, done = [], 0
    for head, *changes in (hunk.splitlines() for hunk in re.split(r"(?m)^(?=@@ )", patch)[1:]):
        start = int(re.match(r"@@ -(\d+)", head)[1]) - 1
        old = [line[1:] for line in changes if line[0] != "+"]
        assert lines[start : start + len(old)] == old
        result += lines[done:start] + [line[1:] for line in changes if line[0] != "-"]
        done = start + len(old)
    return result + lines[done:]


def test_long_files_are_compared():
    rng = random.Random(0)
    distinct, repeating = ([f"x = {at % period}" for at in range(25_000)] for period in (10**6, 97))
    before = {"distinct.py": distinct, "repeating.py": repeating}
    after = {name: lines.copy() for name, lines in before.items()}
    for lines in after.values():
        for at in rng.sample(range(len(lines)), 50):
            lines[at] += "0.5"
    after["distinct.py"][9000:12_000] = ["pass"] * 1000
    subprocess.run(["git", "init", "-q"], check=True)
    for name, files in (("a", before), ("b", after)):
        for path, lines in files.items():
            Path(path).write_text("\n".join(lines) + "\n")
        Path("train.py").write_text(f"import stepwell; stepwell.init('p', {name!r})")
        subprocess.run(["git", "add", "."], check=True)
        subprocess.run([sys.executable, "train.py"], check=True)
    patches = {each["path"]: each["patch"] for each in stepwell.Project("p").diff("a", "b")["code"]}
    for path, most in (("distinct.py", 3050), ("repeating.py", 1000)):
        assert applied(before[path], patches[path]) == after[path]
        assert patches[path].count("\n-") <= most
