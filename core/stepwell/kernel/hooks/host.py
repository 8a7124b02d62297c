"""Loads plugins, and keeps the faults of each away from everything else."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import pluggy

from stepwell.kernel.hooks import hookspecs
from stepwell.kernel.notices import notify
from stepwell.kernel.records.secrets import redact_text

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PATIENCE = 5.0  # seconds that anything waits for one call into a plugin


class Plugin:
    """One plugin. Each has a manager of its own, because in a shared one an exception in one
    implementation skips the others."""

    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.source = source
        self.hooks: frozenset[str] = frozenset()
        self.error: str | None = None
        self._manager = pluggy.PluginManager("stepwell")

    def register(self, implementation: object) -> None:
        implementation = implementation() if isinstance(implementation, type) else implementation
        self._manager.register(implementation, self.name)
        callers = self._manager.get_hookcallers(implementation)
        if not callers:
            raise TypeError("it has no function marked with @stepwell.hookimpl")
        # Only those that it uses: reading every hook's signature for every plugin delays `init`.
        used = {c.name: vars(hookspecs)[c.name] for c in callers if c.name in vars(hookspecs)}
        self._manager.add_hookspecs(cast(Any, SimpleNamespace(**used) if used else hookspecs))
        self._manager.check_pending()
        if self.error is None:
            self.hooks = frozenset(caller.name.removeprefix("stepwell_") for caller in callers)

    def call(self, hook: str, **arguments: Any) -> Any:
        """The plugin's answer, or None if it has none or raises."""
        if hook not in self.hooks:
            return None
        try:
            answers = getattr(self._manager.hook, f"stepwell_{hook}")(**arguments)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self.report(f"raised {describe_error(error)} in stepwell_{hook}")
            return None
        return answers[0] if answers else None

    def ask(self, hook: str, **arguments: Any) -> Any:
        """As `call`, but None too if the plugin hangs. It is then not asked again."""
        answers: list[Any] = []
        if hook in self.hooks and not _in_time(
            lambda: answers.append(self.call(hook, **arguments))
        ):
            self.hooks -= {hook}
            self.report(f"did not return from stepwell_{hook} within {PATIENCE:g} seconds")
        return answers[0] if answers else None

    def report(self, fault: str) -> None:
        """Warn of the plugin's first fault only."""
        if self.error is None:
            self.error = fault
            notify(f"The plugin {self.name!r} {fault}. Everything else carries on.")


def describe_error(error: BaseException) -> str:
    """An exception's class and message, without credentials."""
    return redact_text(f"{type(error).__name__}: {error}")


def disabled_plugins() -> list[str]:
    return os.environ.get("STEPWELL_DISABLE_PLUGINS", "").replace(",", " ").split()


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    """The plugins of the `stepwell` entry-point group, loaded once per process."""
    from importlib.metadata import entry_points

    disabled = disabled_plugins()
    entries = sorted(entry_points(group="stepwell"), key=lambda entry: entry.name)
    return tuple(_load(entry) for entry in entries if entry.name not in disabled)


def _load(entry: "EntryPoint") -> Plugin:
    plugin = Plugin(entry.name, entry.value)

    def load() -> None:
        try:
            plugin.register(entry.load())
        except (Exception, SystemExit) as error:  # noqa: BLE001
            plugin.report(f"failed to load ({describe_error(error)})")

    if not _in_time(load):
        plugin.report(f"took over {PATIENCE:g} seconds to import and is left out")
    return plugin


def _in_time(work: Callable[[], None]) -> bool:
    thread = threading.Thread(target=work, name="stepwell-plugin", daemon=True)
    try:
        thread.start()
    except RuntimeError:  # no thread can start at exit
        work()
        return True
    thread.join(PATIENCE)
    return not thread.is_alive()


def plugins_for_run(extra: Iterable[object]) -> list[Plugin]:
    plugins = list(installed_plugins())
    for implementation in extra:
        name = getattr(implementation, "__name__", type(implementation).__name__)
        plugin = Plugin(name, "init(plugins=...)")
        try:
            plugin.register(implementation)
        except Exception as error:  # noqa: BLE001
            plugin.report(f"failed to load ({describe_error(error)})")
        plugins.append(plugin)
    return plugins


def provided(plugins: Iterable[Plugin], hook: str, **arguments: Any) -> dict[Any, Any]:
    """The union of the mappings that plugins hand over. Of two with one key, the later wins."""
    found: dict[Any, Any] = {}
    for plugin in plugins:
        answer = plugin.ask(hook, **arguments)
        try:
            found.update(answer or {})
        except (TypeError, ValueError):
            plugin.report(f"returned {type(answer).__name__}, not a dict, from stepwell_{hook}")
    return found
