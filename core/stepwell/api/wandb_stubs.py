"""Options and calls of Trackio and W&B that scripts make and that mean nothing here."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from stepwell.kernel.notices import Warnings
from stepwell.kernel.tracking.live_run import LiveRun
from stepwell.kernel.tracking.names import new_run_id

IGNORED_OPTIONS = """allow_val_change anonymous bucket_id config_exclude_keys
config_include_keys dataset_id embed entity force job_type magic monitor_gym
private settings""".split()  # noqa: SIM905
# What to say when a script asks for a name that has no stand-in.
ADVICE = {
    **dict.fromkeys(("plot", "Plotly"), "Log a matplotlib or Plotly figure as it is."),
    **dict.fromkeys(
        ("sweep", "agent"),
        "Start one run for each trial, with the same group=, or use stepwell.redirect('wandb').",
    ),
}

util = SimpleNamespace(generate_id=lambda length=None: new_run_id())
_warnings = Warnings()


def ignore_options(names: Sequence[str]) -> None:
    if unused := [f"{name}=" for name in names if name in IGNORED_OPTIONS]:
        _ignore(", ".join(unused))


def _ignore(what: str) -> None:
    _warnings.once(what, f"Ignoring {what}: Stepwell has no use for it.")


def login(*arguments: Any, **keywords: Any) -> bool:
    _ignore("login()")
    return True


def watch(*arguments: Any, **keywords: Any) -> None:
    _ignore("watch()")


def unwatch(*arguments: Any, **keywords: Any) -> None:
    """`watch` has given the warning."""


class Settings(SimpleNamespace):
    """For `init(settings=...)`, which is ignored."""


class RunCalls(LiveRun):
    """What W&B's runs have besides ours."""

    url = entity = sweep_id = None
    disabled = False
    watch = staticmethod(watch)
    unwatch = staticmethod(unwatch)

    @property
    def path(self) -> str:
        """`project/id`, which `restore` and `Api.run` take."""
        return f"{self.project}/{self.id}"

    def get_url(self) -> None:
        return None

    def log_code(self, *arguments: Any, **keywords: Any) -> None:
        _ignore("log_code()")
