"""Logs a framework's checkpoints as the versions of one artifact, and follows its pruning."""

import math
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec

import stepwell
from stepwell import Artifact, Run

_PATH_KEY = "checkpoint"

Parameters = ParamSpec("Parameters")


def _harmless(step: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """The framework has its own copy, so nothing here is worth stopping training for."""

    @wraps(step)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> None:
        try:
            step(*arguments, **keywords)
        except (stepwell.StepwellError, OSError) as error:
            stepwell.notify(f"The checkpoint's artifact is not up to date: {error}")

    return call


class Checkpoints:
    """With `log_model=True`, a version goes once the framework has removed or replaced its file."""

    def __init__(self, log_model: bool | str, name: str | None) -> None:
        if log_model not in (False, True, "all"):
            raise stepwell.UsageError(f"log_model is False, True or 'all', not {log_model!r}.")
        self.enabled = bool(log_model)
        self._prunes = log_model != "all"
        self._chosen_name = name and Artifact(name).name
        self._run_id = self._name = ""
        self._digests: dict[str, str] = {}  # by the checkpoint's path
        self._facts: dict[str, Mapping[str, Any]] = {}  # likewise
        self._replaced: set[str] = set()
        # Only a file that this process has seen counts as pruned when it is missing. A job that
        # resumes on another node must not take the empty disk there for a reason to delete.
        self._seen: set[str] = set()
        self._latest = self._best = ""

    @_harmless
    def take_up(self, run: Run) -> None:
        """Learn what earlier attempts of the run have logged."""
        if run.id == self._run_id:
            return
        self._run_id, self._latest, self._best = run.id, "", ""
        self._name = self._chosen_name or "model-" + re.sub(r"[^A-Za-z0-9._-]+", "-", run.id)
        self._digests, self._replaced = {}, set()
        for version in _stored_versions(run, self._name) if run.resumed else ():
            path = (version["metadata"] or {}).get(_PATH_KEY)
            if path and version["producer_run_id"] == run.id:
                self._note(path, version["manifest_digest"], version["metadata"])
        self._seen = set(filter(os.path.exists, self._digests))

    @_harmless
    def log(self, run: Run, path: str, facts: Mapping[str, Any], best: str | None) -> None:
        """Store a checkpoint. `best` is the path of the best so far, which may be this one."""
        self.take_up(run)
        path, best = _absolute(path), best and _absolute(best)
        if best and best != path and best not in self._digests and os.path.exists(best):
            self._store(run, best, {}, is_best=True)
        self._store(run, path, facts, is_best=best == path)
        if best and self._digests.get(best, self._best) != self._best:
            self._best = self._digests[best]
            if self._leads(run, self._facts[best]):
                run.alias_artifact(f"{self._name}:{self._best}", "best")
        self.prune(run)

    def skip(self, run: Run, path: str) -> None:
        """Note that this file now repeats the checkpoint that was just logged."""
        if replaced := self._digests.pop(path := _absolute(path), None):
            self._seen.discard(path)
            self._replaced.add(replaced)
        self.prune(run)

    @_harmless
    def prune(self, run: Run) -> None:
        """Discard the versions whose files the framework has removed or replaced."""
        if not self._prunes or run.id != self._run_id:
            return
        for path in [path for path in self._seen if not os.path.exists(path)]:
            self._seen.remove(path)
            self._replaced.add(self._digests.pop(path))
        for digest in self._replaced - {self._latest, self._best, *self._digests.values()}:
            self._replaced.remove(digest)
            run.discard_artifact(f"{self._name}:{digest}")

    def _leads(self, run: Run, facts: Mapping[str, Any]) -> bool:
        """Tell whether this run's best beats that of any other run that shares the name."""
        versions = _stored_versions(run, self._name) if self._chosen_name else []
        holder = next((each for each in versions if "best" in each["aliases"]), None)
        if holder is None or holder["producer_run_id"] == run.id:
            return True
        return _is_better(facts, holder["metadata"] or {})

    def _store(self, run: Run, path: str, facts: Mapping[str, Any], is_best: bool) -> None:
        artifact = Artifact(self._name, "model", metadata={**facts, _PATH_KEY: path})
        file_name = "model" + os.path.splitext(path)[1]
        if "://" in path:
            artifact.add_reference(path, file_name, checksum=False)
        elif os.path.isdir(path):
            artifact.add_dir(path)
        else:
            artifact.add_file(path, file_name)
        aliases = ["best"] if is_best and self._leads(run, facts) else []
        if digest := run.log_artifact(artifact, aliases=aliases).digest:
            self._note(path, digest, facts)
            self._latest, self._best = digest, digest if is_best else self._best
            if "://" not in path:
                self._seen.add(path)
        else:  # the disk is full, so the earlier versions are all there is
            self._seen.clear()

    def _note(self, path: str, digest: str, facts: Mapping[str, Any]) -> None:
        if path in self._digests:
            self._replaced.add(self._digests[path])
        self._digests[path], self._facts[path] = digest, facts


def _is_better(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    """Compare two checkpoints' scores. Of two that measure different things, the later wins."""
    if "score" not in ours or "score" not in theirs:
        return "score" not in theirs
    if ours.get("monitor") != theirs.get("monitor") or "mode" not in ours:
        return True
    score, other = float(ours["score"]), float(theirs["score"])
    return math.isnan(other) or (score > other if ours["mode"] == "max" else score < other)


def _stored_versions(run: Run, name: str) -> list[dict[str, Any]]:
    with suppress(stepwell.NotFoundError):
        artifacts = stepwell.Project(run.project, run.data_dir).artifacts()
        return [each for found in artifacts if found["name"] == name for each in found["versions"]]
    return []


def _absolute(path: str) -> str:
    local = os.fspath(path).removeprefix("file://")
    return local if "://" in local else os.path.abspath(local)
