"""Compares what two runs were started with: launch, config, packages and code."""

import shlex
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from stepwell.features.code.line_matching import unified_diff
from stepwell.features.code.snapshots import CodeSnapshot
from stepwell.features.console.screen import harmless
from stepwell.reading.settings import differing
from stepwell.reading.views import RunView


class Difference(TypedDict):
    key: str
    a: Any  # None where a run lacks it
    b: Any


class FileDifference(TypedDict):
    path: str
    change: Literal["added", "removed", "modified"]
    patch: str  # unified, from its first `@@`


class RunDiff(TypedDict):
    launch: list[Difference]
    config: list[Difference]
    packages: list[Difference]
    code: list[FileDifference]
    notes: list[str]  # what could not be compared


def diff(runs: tuple[RunView, RunView], code: list[CodeSnapshot | None]) -> RunDiff:
    notes = [note for pair in zip(runs, code, strict=True) if (note := _note(*pair))]
    a, b = code
    files = _files(a, b) if a and b else []
    if a and b and (unknown := sorted(_only_in_git(a, b))):
        name, count = runs[a.is_whole].name, f"{len(unknown):,} file(s)"
        notes.append(
            f"Run {name!r} had no git, and kept only the files that it used. "
            f"So {count} of the other, such as {unknown[0]}, are not compared."
        )
    if a and b and not files and (a.redacted or b.redacted):
        notes.append("Redacted values are not compared.")
    packages = [_packages(run) for run in runs]
    unknown = [run.name for run, known in zip(runs, packages, strict=True) if not known]
    notes += [f"The packages of run {name!r} are not known." for name in unknown]
    return RunDiff(
        launch=_differences(*map(_launch, runs)),
        config=_differences(*(run.settings for run in runs)),
        packages=[] if unknown else _differences(*packages),
        code=files,
        notes=notes,
    )


def _note(run: RunView, code: CodeSnapshot | None) -> str | None:
    if code is None:
        return f"Run {run.name!r} has no saved code, so code is not compared."
    if code.left_out_count:
        path, reason = next(iter(code.left_out.items()), ("", ""))
        count = f"{code.left_out_count:,} file(s)"
        return f"The code of run {run.name!r} lacks {count}, such as {path} ({reason})."
    return None


def _differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Difference]:
    return [Difference(key=key, a=x, b=y) for key, (x, y) in differing([a, b]).items()]


def _launch(run: RunView) -> dict[str, Any]:
    facts = run.provenance
    command, git = facts.get("command"), facts.get("git")
    return {
        "command": shlex.join(map(str, command)) if isinstance(command, list) else command,
        "commit": git.get("commit") if isinstance(git, dict) else None,
        "python": facts.get("python"),
    }


def _packages(run: RunView) -> dict[str, str]:
    return dict(str(each).partition(" ")[::2] for each in run.provenance.get("packages") or ())


def _only_in_git(a: CodeSnapshot, b: CodeSnapshot) -> set[str]:
    """Find the files of a repository that a run without git may have had, but did not use."""
    whole, partial = (a, b) if a.is_whole else (b, a)
    return whole.files.keys() - partial.files.keys() if a.is_whole != b.is_whole else set()


def _files(a: CodeSnapshot, b: CodeSnapshot) -> list[FileDifference]:
    """A file that one snapshot left out is not known to differ."""
    found = []
    for path in sorted({*a.files, *b.files} - {*a.left_out, *b.left_out, *_only_in_git(a, b)}):
        old, new = a.files.get(path), b.files.get(path)
        if old != new:
            change: Any = "added" if old is None else "removed" if new is None else "modified"
            found.append(FileDifference(path=path, change=change, patch=_patch(old, new)))
    return found


def _patch(old: bytes | None, new: bytes | None) -> str:
    a, b = ((content or b"").splitlines(keepends=True) for content in (old, new))
    texts = (line.decode(errors="replace").rstrip("\r\n") for line in unified_diff(a, b))
    return "".join(harmless(text.replace("\x1b", "\\x1b")) + "\n" for text in texts)
